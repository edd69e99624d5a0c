//! File operations with errors that name their path.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::hash::{Hash, Hasher};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::diagnostic::{Context, Result};

pub fn create_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).cannot("create", path)
}

pub fn empty_folder(path: &Path) -> Result<()> {
    remove(path)?;
    create_folder(path)
}

pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    path.parent().map_or(Ok(()), create_folder)?;
    fs::write(path, contents).cannot("write", path)
}

/// From UTF-8, or UTF-16 that has its mark. Empty if the file cannot be read.
pub fn read_text(path: &Path) -> String {
    encoding_rs::UTF_8.decode(&fs::read(path).unwrap_or_default()).0.into_owned()
}

/// None if the folder cannot be read.
pub fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    folder.read_dir().into_iter().flatten().flatten()
}

pub fn rename(from: &Path, to: &Path) -> Result<()> {
    fs::rename(from, to).cannot("move", from)
}

/// Removes a file, a link or a whole folder, if it is there.
pub fn remove(path: &Path) -> Result<()> {
    match path.symlink_metadata() {
        Err(_) => Ok(()),
        Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path)
            .or_else(|_| {
                make_folders_writable(path);
                fs::remove_dir_all(path)
            })
            .cannot("remove", path),
        Ok(_) => fs::remove_file(path).cannot("remove", path),
    }
}

/// Go's module cache, for one, is made of read-only folders.
fn make_folders_writable(folder: &Path) {
    fs::set_permissions(folder, fs::Permissions::from_mode(0o700)).ok();
    for entry in entries(folder) {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            make_folders_writable(&entry.path());
        }
    }
}

/// Copies one file, link or named pipe with its mode and time, replacing whatever is at `to`.
pub fn copy_entry(from: &Path, to: &Path) -> Result<()> {
    let metadata = from.symlink_metadata().cannot("read", from)?;
    remove(to)?;
    to.parent().map_or(Ok(()), create_folder)?;
    if metadata.is_symlink() {
        symlink(&fs::read_link(from).cannot("read", from)?, to)
    } else if metadata.is_file() {
        fs::copy(from, to).cannot("copy", from)?;
        set_modified(to, metadata.modified().cannot("read", from)?)
    } else if metadata.file_type().is_fifo() {
        make_pipe(to, metadata.permissions().mode())
    } else {
        // A socket is made by whatever listens on it.
        Ok(())
    }
}

pub fn make_pipe(path: &Path, mode: u32) -> Result<()> {
    remove(path)?;
    rustix::fs::mkfifoat(rustix::fs::CWD, path, 0o600.into()).cannot("create", path)?;
    set_mode(path, mode)
}

pub fn set_mode(path: &Path, mode: u32) -> Result<()> {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).cannot("write", path)
}

pub fn symlink(target: &Path, link: &Path) -> Result<()> {
    remove(link)?;
    std::os::unix::fs::symlink(target, link).cannot("create", link)
}

pub fn set_modified(path: &Path, time: std::time::SystemTime) -> Result<()> {
    File::open(path).and_then(|file| file.set_modified(time)).cannot("set the time of", path)
}

/// Everything under `root` that `enter` lets through, parents first, with paths relative to it.
pub fn walk(
    root: &Path,
    mut enter: impl FnMut(&Path) -> bool,
) -> Result<Vec<(PathBuf, fs::Metadata)>> {
    let relative = |entry: &walkdir::DirEntry| {
        entry.path().strip_prefix(root).unwrap_or(entry.path()).to_owned()
    };
    let entries = walkdir::WalkDir::new(root)
        .min_depth(1)
        .into_iter()
        .filter_entry(|entry| enter(&relative(entry)));
    let described = entries.map(|entry| {
        entry
            .map_err(std::io::Error::from)
            .and_then(|entry| Ok((relative(&entry), entry.path().symlink_metadata()?)))
    });
    described.collect::<std::result::Result<_, _>>().cannot("list", root)
}

/// Resolves `.` and `..` without looking at the disk.
pub fn normalize(path: &Path) -> PathBuf {
    let mut result = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if result.file_name().is_some() => drop(result.pop()),
            other => result.push(other),
        }
    }
    result
}

pub fn is_executable(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|metadata| metadata.is_file() && metadata.permissions().mode() & 0o111 != 0)
}

/// Looks `name` up in a `PATH`-style list.
pub fn find_in(search_path: &OsStr, name: &str) -> Option<PathBuf> {
    std::env::split_paths(search_path)
        .map(|folder| folder.join(name))
        .find(|path| path.is_absolute() && is_executable(path))
}

pub fn find_program(name: &str) -> Option<PathBuf> {
    find_in(&std::env::var_os("PATH")?, name)
}

pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Only for comparing within one build of perfgate: `Hash` may differ between versions of Rust.
pub fn digest_of_value(value: impl Hash) -> String {
    struct Bytes(Vec<u8>);
    impl Hasher for Bytes {
        fn write(&mut self, bytes: &[u8]) {
            self.0.extend(bytes);
        }
        fn finish(&self) -> u64 {
            unreachable!("64 bits are too few for a key")
        }
    }
    let mut bytes = Bytes(Vec::new());
    value.hash(&mut bytes);
    digest(bytes.0)
}

/// Keeps the file's date where it can, since caches go by that.
pub fn write_if_changed(path: &Path, contents: &str) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == contents.as_bytes()) {
        Ok(())
    } else {
        write(path, contents)
    }
}

/// Hands over a file piece by piece, so that its size does not matter.
pub fn each_piece(path: &Path, mut take: impl FnMut(&[u8])) -> std::io::Result<()> {
    let (mut file, mut buffer) = (File::open(path)?, [0; 64 << 10]);
    loop {
        match std::io::Read::read(&mut file, &mut buffer)? {
            0 => return Ok(()),
            length => take(&buffer[..length]),
        }
    }
}

pub fn digest_of(path: &Path) -> Result<String> {
    let mut hasher = Sha256::new();
    each_piece(path, |piece| hasher.update(piece)).cannot("read", path)?;
    Ok(digest(hasher.finalize()))
}

/// The bytes in everything under `root`. What cannot be read counts as nothing.
pub fn size_of_folder(root: &Path) -> u64 {
    let entries = walkdir::WalkDir::new(root).into_iter().flatten();
    entries.filter_map(|entry| entry.metadata().ok()).map(|metadata| metadata.len()).sum()
}

/// Stands for a file. Installers date small ones anew on every runner, so those go by their content.
pub fn stamp(path: &Path, metadata: &fs::Metadata, most_read: u64) -> String {
    let content = (metadata.len() <= most_read).then(|| digest_of(path).ok()).flatten();
    content.unwrap_or_else(|| digest_of_value((metadata.len(), metadata.modified().ok())))
}

/// Quicker than a digest, and enough to tell whether a file has changed.
pub fn checksum(path: &Path) -> Result<u32> {
    let mut sum = flate2::Crc::new();
    each_piece(path, |piece| sum.update(piece)).cannot("read", path)?;
    Ok(sum.sum())
}

/// The kernel's own files, which hold nothing that lasts.
pub fn is_kernels(path: &Path) -> bool {
    ["/proc", "/sys", "/dev"].iter().any(|folder| path.starts_with(folder))
        && !path.starts_with("/dev/shm")
}

/// Opened at both ends, so that neither side has to wait for the other.
pub fn named_pipe(path: &Path) -> Result<std::fs::File> {
    // If this fails, so does opening, unless the pipe was there already.
    rustix::fs::mkfifoat(rustix::fs::CWD, path, 0o600.into()).ok();
    std::fs::File::options().read(true).write(true).open(path).cannot("create", path)
}
