//! What an executable says about itself. Anything that is not ELF says nothing.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use object::{Object, ObjectSection, ObjectSegment, ObjectSymbol, ReadCache, SymbolKind};
use rustc_hash::FxHashMap;

fn inspect<T: Default>(
    path: &Path,
    look: impl for<'a> FnOnce(&object::File<'a, &'a ReadCache<File>>) -> T,
) -> T {
    let Ok(file) = File::open(path) else { return T::default() };
    let cache = ReadCache::new(file);
    object::File::parse(&cache).map(|file| look(&file)).unwrap_or_default()
}

/// All of a file, of which only the parts that are used are read. Debug information is most of a program.
pub fn mapped(path: &Path) -> Option<memmap2::Mmap> {
    // SAFETY: nothing runs in a side, and so nothing writes to it, while its programs are compared.
    unsafe { memmap2::Mmap::map(&File::open(path).ok()?).ok() }
}

/// The mangled names of the functions that it defines.
pub fn functions(path: &Path) -> Vec<String> {
    placed_functions(path).into_iter().map(|(name, _)| name).collect()
}

/// Likewise, each with its addresses.
pub fn placed_functions(path: &Path) -> Vec<(String, Range<u64>)> {
    inspect(path, |file| {
        let symbols = file.symbols().chain(file.dynamic_symbols());
        let defined =
            symbols.filter(|symbol| symbol.kind() == SymbolKind::Text && !symbol.is_undefined());
        let placed = defined.filter_map(|it| {
            Some((it.name().ok()?.to_owned(), it.address()..it.address().saturating_add(it.size())))
        });
        placed.collect()
    })
}

/// The mangled names of those whose code is like this. Without symbols, all its code is one `None`.
pub fn functions_whose_code(path: &Path, holds: impl Fn(&[u8]) -> bool) -> Vec<Option<String>> {
    let found = |file: &object::File<'_, &ReadCache<File>>| {
        let text = file.section_by_name(".text")?;
        let code = text.data().ok()?;
        let is_like = |symbol: &object::Symbol<'_, '_, _>| {
            let start = symbol.address().wrapping_sub(text.address()) as usize;
            let own = code.get(start..).and_then(|rest| rest.get(..symbol.size() as usize));
            symbol.kind() == SymbolKind::Text && own.is_some_and(&holds)
        };
        let named = file.symbols().chain(file.dynamic_symbols()).filter(is_like);
        let unnamed = (file.symbol_table().is_none() && holds(code)).then_some(None);
        Some(named.map(|symbol| symbol.name().ok().map(str::to_owned)).chain(unnamed).collect())
    };
    inspect(path, |file| found(file).unwrap_or_default())
}

pub fn code_address(path: &Path) -> Option<u64> {
    inspect(path, |file| Some(file.section_by_name(".text")?.address()))
}

/// Where in its file the code is.
pub fn code_in_file(path: &Path) -> Option<Range<u64>> {
    inspect(path, |file| {
        let (start, size) = file.section_by_name(".text")?.file_range()?;
        Some(start..start.checked_add(size)?)
    })
}

/// A program's bytes by their addresses. Only the pages that are asked for are read.
pub struct Code {
    file: Option<File>,
    /// Each segment's address, and its offset and size in the file.
    segments: Vec<(u64, (u64, u64))>,
    pages: FxHashMap<u64, Vec<u8>>,
}

impl Code {
    pub fn open(path: &Path) -> Self {
        let segments = inspect(path, |file| {
            file.segments().map(|it| (it.address(), it.file_range())).collect()
        });
        Self { file: File::open(path).ok(), segments, pages: FxHashMap::default() }
    }

    /// Enough for one instruction, or nothing.
    pub fn at(&mut self, address: u64) -> &[u8] {
        const PAGE: u64 = 4096;
        const LONGEST_INSTRUCTION: usize = 15;
        let offset = self.segments.iter().find_map(|&(start, (offset, size))| {
            Some(offset + address.checked_sub(start).filter(|&inner| inner < size)?)
        });
        let Some((file, offset)) = self.file.as_ref().zip(offset) else { return &[] };
        let page = self.pages.entry(offset / PAGE).or_insert_with(|| {
            let mut page = vec![0; PAGE as usize + LONGEST_INSTRUCTION];
            let length = file.read_at(&mut page, offset / PAGE * PAGE).unwrap_or(0);
            page.truncate(length);
            page
        });
        page.get((offset % PAGE) as usize..).unwrap_or_default()
    }
}

fn strings(path: &Path, section: &str, keep: impl Fn(&[u8]) -> bool) -> Vec<String> {
    inspect(path, |file| {
        let data = file
            .section_by_name(section)
            .and_then(|section| section.data().ok())
            .unwrap_or_default();
        data.split(|&byte| byte == 0)
            .filter(|text| keep(text))
            .map(|text| String::from_utf8_lossy(text).into_owned())
            .collect()
    })
}

pub fn is_go(path: &Path) -> bool {
    inspect(path, |file| file.section_by_name(".go.buildinfo").is_some())
}

/// The compilers that signed it, such as "rustc version 1.95.0".
pub fn compilers(path: &Path) -> Vec<String> {
    strings(path, ".comment", |text| !text.is_empty() && !text.starts_with(b"Linker"))
}

/// GCC records its flags with the debug information. True if it did, and never optimised.
pub fn is_unoptimised_c(path: &Path) -> bool {
    let producers = strings(path, ".debug_str", |text| {
        text.starts_with(b"GNU C") && text.windows(2).any(|pair| pair == b" -")
    });
    let optimised = |producer: &String| {
        producer.split(' ').rfind(|flag| flag.starts_with("-O")).is_some_and(|flag| flag != "-O0")
    };
    !producers.is_empty() && !producers.iter().any(optimised)
}

/// Statically linked programs load no preloaded library.
pub fn is_static(path: &Path) -> bool {
    inspect(path, |file| {
        file.section_by_name(".text").is_some() && file.section_by_name(".interp").is_none()
    })
}

/// Whether it defines or imports a symbol.
pub fn mentions(path: &Path, name: &str) -> bool {
    inspect(path, |file| {
        file.symbols().chain(file.dynamic_symbols()).any(|symbol| symbol.name() == Ok(name))
    })
}

/// Whether most of its larger functions set up a frame pointer. On Arm, all do.
pub fn has_frame_pointers(path: &Path) -> bool {
    const SET_FRAME: [u8; 3] = [0x48, 0x89, 0xe5];
    inspect(path, |file| {
        let text = file.section_by_name(".text");
        let functions = file.symbols().filter(|symbol| {
            symbol.kind() == SymbolKind::Text
                && symbol.size() >= 40
                && symbol.name().is_ok_and(|name| !name.starts_with("_start"))
        });
        let starts: Vec<&[u8]> = functions
            .filter_map(|symbol| text.as_ref()?.data_range(symbol.address(), 32).ok()?)
            .collect();
        let with_frame =
            starts.iter().filter(|code| code.windows(3).any(|bytes| bytes == SET_FRAME)).count();
        file.architecture() == object::Architecture::Aarch64 || 10 * with_frame > 7 * starts.len()
    })
}

/// Whether these bytes are in its code or its constants.
pub fn contains(path: &Path, bytes: &[u8]) -> bool {
    inspect(path, |file| {
        let mut sections = [".rodata", ".text"]
            .into_iter()
            .filter_map(|name| file.section_by_name(name)?.data().ok());
        sections.any(|data| memchr::memmem::find(data, bytes).is_some())
    })
}

/// The shared libraries that it needs, as the loader finds them for `process`.
pub fn libraries(program: &Path, process: super::process::Process) -> Vec<std::path::PathBuf> {
    let listing = process.args([program]).read().unwrap_or_default();
    listing
        .lines()
        .filter_map(|line| Some(line.split_once(" => ")?.1.rsplit_once(" (")?.0.into()))
        .collect()
}

pub fn is_32_bit(path: &Path) -> bool {
    let mut start = [0; 5];
    File::open(path).and_then(|file| file.read_exact_at(&mut start, 0)).is_ok()
        && start == *b"\x7fELF\x01"
}

pub fn is_stripped(path: &Path) -> bool {
    inspect(path, |file| file.symbol_table().is_none())
}

/// What the linker stamped it with, which differs for any two programs.
pub fn build_id(path: &Path) -> Option<Vec<u8>> {
    inspect(path, |file| Some(file.build_id().ok()??.to_vec()))
}

pub fn is_elf(path: &Path) -> bool {
    path.is_file() && inspect(path, |_| true)
}
