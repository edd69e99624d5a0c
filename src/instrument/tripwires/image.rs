//! What the loader makes of an x86-64 program or library.

use std::collections::BTreeMap;
use std::ops::Range;

use addr2line::gimli::{self, UnwindSection};
use object::read::elf::{ElfFile64, FileHeader, ProgramHeader, Rela, SectionHeader, Sym};
use object::{Architecture, LittleEndian as LE, Object, ObjectSection, SymbolIndex, elf};

/// Comparing more code than this would cost more than it is likely to save.
const MOST_CODE_BYTES: usize = 64 << 20;

type File<'a> = ElfFile64<'a, LE>;

pub struct Image<'a> {
    /// It has fixed addresses, so any number in it may be one.
    pub is_fixed: bool,
    pub text: Text<'a>,
    /// In the order of their addresses.
    pub sections: Vec<Section<'a>>,
    /// By where they are.
    pub pointers: BTreeMap<u64, Pointer<'a>>,
    pub symbols: Vec<Symbol<'a>>,
    /// The functions that the unwinder knows, which a stripped program has too.
    pub unwound: Vec<Range<u64>>,
    /// What can be run or read from outside.
    pub exports: BTreeMap<Export<'a>, u64>,
    /// What the loader is told that is no address: the libraries, its flags, the thread-locals' size.
    pub settings: Vec<String>,
}

/// The one segment that holds code.
pub struct Text<'a> {
    pub address: u64,
    pub offset: u64,
    pub bytes: &'a [u8],
}

pub struct Section<'a> {
    pub name: &'a str,
    pub range: Range<u64>,
    /// Empty if it is all zeros.
    pub bytes: &'a [u8],
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Code,
    /// Jumps through slots.
    Stubs,
    /// Addresses that the loader fills in.
    Slots,
    Constants,
    Variables,
    /// The loader uses it unasked: constructors, and the first values of thread-locals.
    Preset,
    /// It tells of the program, to the loader or the unwinder.
    Description,
    /// A program may walk through all of it.
    Other,
}

#[derive(Clone, Copy)]
pub enum Pointer<'a> {
    Own(u64),
    /// An entry of four bytes, which holds the distance from its table.
    Relative(u64),
    /// To whatever this function chooses.
    Chosen(u64),
    /// With the program's own definition, if it has one.
    Bound(Binding<'a>, Option<u64>),
}

impl Pointer<'_> {
    pub fn size(self) -> u64 {
        if let Self::Relative(_) = self { 4 } else { 8 }
    }

    /// A thread-local's slot is a pair: its library, and its place among that library's.
    pub fn is_half_of_a_slot(self) -> bool {
        matches!(self, Self::Bound(it, _) if [elf::R_X86_64_DTPMOD64, elf::R_X86_64_TLSDESC].contains(&it.kind))
    }

    /// Where in the program itself it leads.
    pub fn target(self) -> Option<u64> {
        match self {
            Self::Own(target) | Self::Relative(target) | Self::Chosen(target) => Some(target),
            Self::Bound(_, own) => own,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub struct Binding<'a> {
    pub name: &'a [u8],
    version: &'a [u8],
    kind: elf::RelocationType,
    addend: i64,
}

pub struct Symbol<'a> {
    pub name: &'a [u8],
    pub range: Range<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Export<'a> {
    Start,
    Init,
    Fini,
    /// With its version.
    Named(&'a [u8], &'a [u8]),
}

impl<'a> Image<'a> {
    pub fn read(bytes: &'a [u8]) -> Option<Self> {
        let file = File::parse(bytes).ok()?;
        // The tables of Go's runtime describe every function, so they differ in any two builds.
        let is_go = file.section_by_name(".go.buildinfo").is_some();
        (file.architecture() == Architecture::X86_64 && !is_go).then_some(())?;
        let mut image = Self {
            is_fixed: file.elf_header().e_type(LE) == elf::ET_EXEC,
            text: text(&file)?,
            sections: sections(&file)?,
            pointers: BTreeMap::new(),
            symbols: symbols(&file),
            unwound: unwound(&file).unwrap_or_default(),
            exports: BTreeMap::new(),
            settings: Vec::new(),
        };
        let mut code =
            image.sections.iter().filter(|it| matches!(it.role, Role::Code | Role::Stubs));
        let text =
            image.text.address..=image.text.address.checked_add(image.text.bytes.len() as u64)?;
        code.all(|it| text.contains(&it.range.start) && text.contains(&it.range.end))
            .then_some(())?;
        image.read_bindings(&file)?;
        image.read_settings(&file)?;
        Some(image)
    }

    fn read_bindings(&mut self, file: &File<'a>) -> Option<()> {
        const MARKERS: [&[u8]; 4] = [b"_end", b"_edata", b"__bss_start", b"_etext"];
        let (table, symbols) = (file.elf_section_table(), file.elf_dynamic_symbol_table());
        let versions = table.versions(LE, file.data()).ok()?.unwrap_or_default();
        let version = |index| {
            let found = versions.version(versions.version_index(LE, index).index()).ok().flatten();
            found.map_or(&[][..], |it| it.name())
        };
        for section in table.iter().filter(|it| it.sh_flags(LE).contains(elf::SHF_ALLOC)) {
            for place in section.relr(LE, file.data()).ok()?.into_iter().flatten() {
                self.pointers.insert(place, Pointer::Own(self.word(place)?));
            }
            for it in section.rela(LE, file.data()).ok()?.map_or(&[][..], |it| it.0) {
                let (index, addend) = (SymbolIndex(it.r_sym(LE, false) as usize), it.r_addend(LE));
                let pointer = match it.r_type(LE, false) {
                    elf::R_X86_64_NONE => continue,
                    elf::R_X86_64_RELATIVE => Pointer::Own(addend as u64),
                    elf::R_X86_64_IRELATIVE => Pointer::Chosen(addend as u64),
                    kind => {
                        let symbol = symbols.symbol(index).ok();
                        let name = symbol.and_then(|it| symbols.symbol_name(LE, it).ok());
                        let is_address =
                            [elf::R_X86_64_GLOB_DAT, elf::R_X86_64_JUMP_SLOT].contains(&kind);
                        let kind = if is_address { elf::R_X86_64_64 } else { kind };
                        let own =
                            symbol.filter(|it| !it.is_undefined(LE) && kind == elf::R_X86_64_64);
                        let (name, version) = (name.unwrap_or_default(), version(index));
                        Pointer::Bound(
                            Binding { name, version, kind, addend },
                            own.map(|it| it.st_value(LE)),
                        )
                    }
                };
                // The loader would write over the breakpoints.
                (self.role(it.r_offset(LE))? != Role::Code).then_some(())?;
                self.pointers.insert(it.r_offset(LE), pointer);
            }
        }
        for (index, symbol) in symbols.enumerate() {
            let (name, address) = (symbols.symbol_name(LE, symbol).ok()?, symbol.st_value(LE));
            let is_copy = matches!(self.pointers.get(&address), Some(Pointer::Bound(it, _)) if it.kind == elf::R_X86_64_COPY);
            let is_marker = MARKERS.contains(&name) || symbol.is_absolute(LE);
            if symbol.is_undefined(LE) || symbol.is_local() || is_marker {
                continue;
            } else if symbol.st_type() == elf::STT_TLS {
                self.settings.push(format!("{name:?} {address}"));
            } else if !is_copy {
                self.exports.insert(Export::Named(name, version(index)), address);
            }
        }
        self.settings.sort();
        Some(())
    }

    fn read_settings(&mut self, file: &File<'a>) -> Option<()> {
        self.exports.extend(Some((Export::Start, file.entry())).filter(|it| it.1 != 0));
        let table = file.elf_dynamic_table().ok()?;
        for entry in table.iter() {
            match entry.tag {
                elf::DT_INIT => drop(self.exports.insert(Export::Init, entry.val)),
                elf::DT_FINI => drop(self.exports.insert(Export::Fini, entry.val)),
                elf::DT_FLAGS | elf::DT_FLAGS_1 | elf::DT_BIND_NOW | elf::DT_SYMBOLIC => {
                    self.settings.push(format!("{:?} {}", entry.tag, entry.val))
                }
                tag if entry.is_string() => {
                    self.settings.push(format!("{tag:?} {:?}", table.string(entry).ok()?))
                }
                _ => {}
            }
        }
        for segment in file.elf_program_headers() {
            let (kind, size) = (segment.p_type(LE), segment.p_memsz(LE));
            if [elf::PT_TLS, elf::PT_GNU_STACK].contains(&kind) {
                let (flags, alignment) = (segment.p_flags(LE), segment.p_align(LE));
                self.settings.push(format!("{kind:?} {size} {flags:?} {alignment}"));
            }
            self.settings
                .extend(segment.interpreter(LE, file.data()).ok()?.map(|it| format!("{it:?}")));
        }
        Some(())
    }

    pub fn section(&self, address: u64) -> Option<&Section<'a>> {
        let after = self.sections.partition_point(|it| it.range.end <= address);
        self.sections.get(after).filter(|it| it.range.contains(&address))
    }

    pub fn spans(&self, address: u64) -> bool {
        self.sections.first().is_some_and(|it| it.range.start <= address)
            && self.sections.last().is_some_and(|it| address <= it.range.end)
    }

    pub fn role(&self, address: u64) -> Option<Role> {
        self.section(address).map(|it| it.role)
    }

    /// Fewer bytes than were asked for stand for zeros after them. `None` past a section's end.
    pub fn bytes(&self, address: u64, length: u64) -> Option<&'a [u8]> {
        let section = self.section(address).filter(|it| length <= it.range.end - address)?;
        let start = (address - section.range.start) as usize;
        Some(section.bytes.get(start..start + length as usize).unwrap_or_default())
    }

    pub fn word(&self, address: u64) -> Option<u64> {
        Some(u64::from_le_bytes(self.bytes(address, 8)?.try_into().ok()?))
    }

    /// In instructions, roughly and on the high side.
    pub fn loading_cost(&self) -> f64 {
        let cost = |pointer: &Pointer<'_>| match pointer {
            Pointer::Relative(_) => 0.0,
            Pointer::Own(_) if self.is_fixed => 0.0,
            Pointer::Own(_) | Pointer::Chosen(_) => 30.0,
            Pointer::Bound(..) => 1000.0,
        };
        self.pointers.values().map(cost).sum()
    }
}

fn text<'a>(file: &File<'a>) -> Option<Text<'a>> {
    let segments = file.elf_program_headers().iter();
    let code =
        segments.filter(|it| it.p_type(LE) == elf::PT_LOAD && it.p_flags(LE).contains(elf::PF_X));
    let [only] = Vec::from_iter(code)[..] else { return None };
    let bytes = only.data(LE, file.data()).ok().filter(|it| it.len() <= MOST_CODE_BYTES)?;
    let is_fixed = !only.p_flags(LE).contains(elf::PF_W);
    is_fixed.then_some(Text { address: only.p_vaddr(LE), offset: only.p_offset(LE), bytes })
}

fn sections<'a>(file: &File<'a>) -> Option<Vec<Section<'a>>> {
    const PRESET: [&str; 6] =
        [".init_array", ".fini_array", ".preinit_array", ".ctors", ".dtors", ".tdata"];
    const DESCRIPTIONS: [&str; 10] = [
        ".eh_frame",
        ".gcc_except_table",
        ".note",
        ".rela.",
        ".relr.",
        ".dyn",
        ".gnu.",
        ".hash",
        ".interp",
        ".sframe",
    ];
    let mut found = Vec::new();
    for section in file.sections() {
        let (header, name) = (section.elf_section_header(), section.name().ok()?);
        let (flags, start) = (header.sh_flags(LE), section.address());
        let is_empty_tls = flags.contains(elf::SHF_TLS) && header.sh_type(LE) == elf::SHT_NOBITS;
        if !flags.contains(elf::SHF_ALLOC) || is_empty_tls || section.size() == 0 {
            continue;
        }
        let role = match name {
            _ if name.starts_with(".plt") || name == ".iplt" => Role::Stubs,
            _ if flags.contains(elf::SHF_EXECINSTR) => Role::Code,
            _ if PRESET.contains(&name) || flags.contains(elf::SHF_TLS) => Role::Preset,
            _ if name.starts_with(".rodata") || name == ".data.rel.ro" => Role::Constants,
            _ if name != ".dynbss" && DESCRIPTIONS.iter().any(|it| name.starts_with(it)) => {
                Role::Description
            }
            ".got" | ".got.plt" => Role::Slots,
            ".data" | ".bss" => Role::Variables,
            // Relocations in a form that is not read here.
            _ if name.starts_with(".rel.") || name.starts_with(".crel") => return None,
            _ => Role::Other,
        };
        let range = start..start.checked_add(section.size()).filter(|&end| end < 1 << 48)?;
        found.push(Section { name, range, bytes: section.data().ok()?, role });
    }
    found.sort_by_key(|it| it.range.start);
    let is_apart = found.windows(2).all(|it| it[0].range.end <= it[1].range.start);
    (is_apart && found.iter().any(|it| it.role == Role::Code)).then_some(found)
}

fn symbols<'a>(file: &File<'a>) -> Vec<Symbol<'a>> {
    let tables = [file.elf_symbol_table(), file.elf_dynamic_symbol_table()];
    let all = tables.into_iter().flat_map(|table| table.iter().map(move |it| (table, it)));
    let kinds = [elf::STT_FUNC, elf::STT_OBJECT, elf::STT_GNU_IFUNC];
    let defined = all.filter(|(_, it)| !it.is_undefined(LE) && kinds.contains(&it.st_type()));
    let named = defined.filter_map(|(table, it)| {
        let range = it.st_value(LE)..it.st_value(LE).checked_add(it.st_size(LE))?;
        Some(Symbol { name: steady_name(table.symbol_name(LE, it).ok()?)?, range })
    });
    named.collect()
}

/// Without the numbers that a compiler hands out in turn. `None` if nothing else is left of it.
fn steady_name(mut name: &[u8]) -> Option<&[u8]> {
    while let Some(dot) = memchr::memrchr(b'.', name)
        && (name[dot + 1..].iter().all(u8::is_ascii_digit) || &name[dot..] == b".llvm")
    {
        name = &name[..dot];
    }
    let made_up: [&[u8]; 5] = [b"anon.", b".L", b".str", b"alloc_", b"vtable."];
    Some(name).filter(|it| {
        !it.is_empty()
            && (!it.contains(&b'.') || !made_up.iter().any(|start| it.starts_with(start)))
    })
}

fn unwound(file: &File<'_>) -> Option<Vec<Range<u64>>> {
    let section = file.section_by_name(".eh_frame")?;
    let frames = gimli::EhFrame::new(section.data().ok()?, gimli::LittleEndian);
    let bases = gimli::BaseAddresses::default().set_eh_frame(section.address());
    let (mut entries, mut found) = (frames.entries(&bases), Vec::new());
    while let Some(entry) = entries.next().ok()? {
        if let gimli::CieOrFde::Fde(partial) = entry {
            let function = partial.parse(gimli::EhFrame::cie_from_offset).ok()?;
            found.push(function.initial_address()..function.end_address());
        }
    }
    Some(found)
}
