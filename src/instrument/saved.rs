//! Opens a profile that some tool saved, whatever its format, compression and encoding.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use super::formats::{Format, MAX_LINE_BYTES};
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::model::Profile;
use crate::sys::text;

/// After decompression.
const MAX_BYTES: u64 = 16 << 30;
const BUFFER_BYTES: usize = 256 << 10;

pub struct Saved {
    pub profile: Profile,
    pub instrument: &'static str,
}

pub fn open(path: &Path) -> Result<Saved> {
    read(path).map_err(|problem| {
        problem
            .during(path.display())
            .or_help("check that the file is whole and unedited, or record it again")
    })
}

fn too_large() -> Diagnostic {
    Diagnostic::new("it is larger than the limit of 16 GiB").help("profile a shorter run")
}

fn read(path: &Path) -> Result<Saved> {
    let file = File::open(path)
        .context("cannot open it")
        .map_err(|problem| problem.help("check the path"))?;
    if file.metadata().context("cannot read it")?.len() > MAX_BYTES {
        return Err(too_large());
    }
    let mut raw = BufReader::with_capacity(BUFFER_BYTES, file);
    let is_gzip = raw.fill_buf().context("cannot read it")?.starts_with(&[0x1f, 0x8b]);
    let plain: Box<dyn Read + Send> =
        if is_gzip { Box::new(flate2::bufread::MultiGzDecoder::new(raw)) } else { Box::new(raw) };
    let mut bounded = plain.take(MAX_BYTES + 1);
    let saved = decode(&mut bounded);
    if bounded.limit() == 0 { Err(too_large()) } else { saved }
}

fn decode(plain: impl Read + Send) -> Result<Saved> {
    let (mut text, mut start) = (BufReader::new(text::reader(plain)), Vec::new());
    text.by_ref().take(BUFFER_BYTES as u64).read_to_end(&mut start).context("cannot read it")?;
    // A folded stack is known only by its end.
    let mut rest_of_line = text.by_ref().take(MAX_LINE_BYTES as u64 + 1);
    rest_of_line.read_until(b'\n', &mut start).context("cannot read it")?;
    let whole = start.as_slice().chain(text);
    if start.starts_with(b"PERFILE2") {
        return Ok(Saved {
            profile: read_perf_data(whole)?,
            instrument: Format::PerfScript.name(),
        });
    } else if start.starts_with(b"gmon\x01") {
        return Err(Diagnostic::new("this is gprof's raw data, which has no names")
            .help("give the text of `gprof PROGRAM gmon.out`"));
    }
    let format = Format::detect(&String::from_utf8_lossy(&start))?;
    let is_cachegrind = format == Format::Callgrind
        && memchr::memmem::find(&start, b"\ncreator:").is_none()
        && memchr::memmem::find(&start, b"\nfl=").is_some();
    let profile = super::read_ahead::with(whole, |chunks| format.parse(chunks))?;
    Ok(Saved {
        instrument: if is_cachegrind && profile.calls.is_empty() {
            "cachegrind"
        } else {
            format.name()
        },
        profile,
    })
}

/// perf needs a file that it can seek in.
fn read_perf_data(mut data: impl Read) -> Result<Profile> {
    let folder = tempfile::tempdir().context("cannot create a temporary folder")?;
    let path = folder.path().join("perf.data");
    File::create(&path)
        .and_then(|mut file| std::io::copy(&mut data, &mut file))
        .cannot("write", &path)?;
    super::perf::record::read(&super::perf::Perf::find(folder.path()), &path, Default::default())
}
