//! What an executable says about itself. Anything that is not ELF says nothing.

use std::fs::File;
use std::ops::Range;
use std::path::Path;

use object::{Object, ObjectSection, ObjectSymbol, ReadCache, SymbolKind};

fn inspect<T: Default>(
    path: &Path,
    look: impl for<'a> FnOnce(&object::File<'a, &'a ReadCache<File>>) -> T,
) -> T {
    let Ok(file) = File::open(path) else { return T::default() };
    let cache = ReadCache::new(file);
    object::File::parse(&cache).map(|file| look(&file)).unwrap_or_default()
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
