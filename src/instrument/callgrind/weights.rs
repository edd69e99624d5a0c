//! Weighs the instructions whose count says little of their cost.
//!
//! Valgrind counts `rep movs` and `rep stos` once for each element, so the fastest copy would look like
//! the slowest. They are weighed as vector loops over the same bytes. Those that compare or scan do go
//! element by element, and are left as counted.
//!
//! Go's assembler pads jumps with `nop`, inside loops too, so an edit anywhere in a function can move
//! a tight loop's count by a tenth. Its padding weighs nothing.
//!
//! Only a program's bytes tell which instructions these are, and it may be gone when its profile is
//! read again. So they are noted in a comment at the end of the profile.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use iced_x86::{Decoder, DecoderOptions};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::output::read_into;
use crate::diagnostic::{Context, Result};
use crate::instrument::formats::callgrind::Instruction;
use crate::instrument::formats::symbol;
use crate::model::{
    FunctionId, Gap, GapKind, Metric, Profile, ProfileBuilder, TIME_ALONE, UNNAMED,
};
use crate::sys::elf::{self, Code};

const NOTE: &str = "# weighed instructions: ";
/// As in glibc's loops: a round takes four vectors.
const VECTOR_BYTES: f64 = 32.0;
const ROUND_BYTES: f64 = 4.0 * VECTOR_BYTES;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Repeat {
    element_bytes: usize,
    copies: bool,
}

impl Repeat {
    fn of(instruction: &iced_x86::Instruction) -> Option<Self> {
        use iced_x86::Code::*;
        let (element_bytes, copies) = match instruction.code() {
            Movsb_m8_m8 => (1, true),
            Movsw_m16_m16 => (2, true),
            Movsd_m32_m32 => (4, true),
            Movsq_m64_m64 => (8, true),
            Stosb_m8_AL => (1, false),
            Stosw_m16_AX => (2, false),
            Stosd_m32_EAX => (4, false),
            Stosq_m64_RAX => (8, false),
            _ => return None,
        };
        instruction.has_rep_prefix().then_some(Self { element_bytes, copies })
    }

    /// What the vector loop has of an event, for each that Valgrind counted. Misses are the same.
    fn factor(self, event: &str) -> f64 {
        let in_a_round = match event {
            "Ir" if self.copies => 12.0,
            "Ir" => 7.0,
            "Dr" | "Dw" => ROUND_BYTES / VECTOR_BYTES,
            "Bc" => 1.0,
            _ => return 1.0,
        };
        in_a_round * self.element_bytes as f64 / ROUND_BYTES
    }
}

/// Decoding is slow, and hardly any code has the prefix near one of these operations.
fn may_hold_one(code: &[u8]) -> bool {
    let is_near = |at: usize| {
        code[at + 1..].iter().take(3).any(|byte| [0xa4, 0xa5, 0xaa, 0xab].contains(byte))
    };
    cfg!(target_arch = "x86_64") && memchr::memchr_iter(0xf3, code).any(is_near)
}

fn starting(code: &[u8]) -> Option<Repeat> {
    may_hold_one(&code[..code.len().min(5)]).then_some(())?;
    Repeat::of(&Decoder::new(64, code, DecoderOptions::NONE).decode())
}

fn is_nop(code: &[u8]) -> bool {
    let bare = code.strip_prefix(&[0x66]).unwrap_or(code);
    cfg!(target_arch = "x86_64") && matches!(bare, [0x90, ..] | [0x0f, 0x1f, ..])
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Weight {
    Repeat(Repeat),
    Padding,
}

impl Weight {
    fn of(code: &[u8], is_go: bool) -> Option<Self> {
        if is_go && is_nop(code) { Some(Self::Padding) } else { starting(code).map(Self::Repeat) }
    }

    fn factor(self, event: &str) -> f64 {
        match self {
            Self::Repeat(repeat) => repeat.factor(event),
            Self::Padding if event == "Ir" => 0.0,
            Self::Padding => 1.0,
        }
    }
}

/// By object, and then by address.
type Places = BTreeMap<String, BTreeMap<u64, Weight>>;

/// `fcomi` and its kin, on which a branch depends.
fn compares_long_doubles(code: &[u8]) -> bool {
    cfg!(target_arch = "x86_64") && matches!(code, [0xdb | 0xdf, 0xe8..=0xf7, ..])
}

/// For fresh profiles, while their programs are where they ran. It tells of an instruction that Valgrind
/// does not carry out as the processor does.
pub fn note<'a>(profiles: impl IntoIterator<Item = &'a PathBuf>) -> Result<Option<Gap>> {
    let mut comparisons = 0;
    let mut programs: FxHashMap<String, (Code, bool)> = FxHashMap::default();
    for path in profiles {
        let mut places = Places::new();
        let mut look = |Instruction { object, address, costs, .. }: Instruction<'_>| {
            if !programs.contains_key(object) {
                let program = Path::new(object);
                programs.insert(object.into(), (Code::open(program), elf::is_go(program)));
            }
            let Some((code, is_go)) = programs.get_mut(object) else { return };
            if compares_long_doubles(code.at(address)) {
                comparisons += costs[0];
            }
            if let Some(weight) = Weight::of(code.at(address), *is_go) {
                places.entry(object.into()).or_default().insert(address, weight);
            }
        };
        read_into(path, &mut ProfileBuilder::without_lines(), None, Some(&mut look))?;
        if !places.is_empty() {
            let json = serde_json::to_string(&places).cannot("write", path)?;
            let file = File::options().append(true).open(path);
            file.and_then(|mut file| writeln!(file, "{NOTE}{json}")).cannot("write", path)?;
        }
    }
    let message = "it compares `long double` numbers, which have only 64 bits under Valgrind";
    let gap =
        Gap { times: Some(comparisons), ..Gap::new(GapKind::Arithmetic, message, TIME_ALONE) };
    Ok((comparisons > 0).then_some(gap))
}

fn last_line(path: &Path) -> std::io::Result<Vec<u8>> {
    const MOST_BYTES: u64 = 128 << 20;
    let mut file = File::open(path)?;
    let (size, mut length) = (file.metadata()?.len(), 1 << 12);
    loop {
        let mut end = Vec::new();
        file.seek(SeekFrom::Start(size.saturating_sub(length)))?;
        file.read_to_end(&mut end)?;
        let start = memchr::memrchr(b'\n', end.trim_ascii_end()).map(|at| at + 1);
        if start.is_some() || length >= size {
            return Ok(end.split_off(start.unwrap_or(0)));
        } else if length >= MOST_BYTES {
            return Err(std::io::Error::other("its last line is over 128 MiB long"));
        }
        length *= 8;
    }
}

/// Weighs the instructions that some profiles have a note of.
#[derive(Default)]
pub struct Scales {
    places: Places,
    /// What each function's own costs were lowered by, by event.
    saved: BTreeMap<usize, FxHashMap<FunctionId, f64>>,
}

impl Scales {
    /// Takes up the note of the next profile, and says whether it has one.
    pub fn turn_to(&mut self, path: &Path) -> Result<bool> {
        let last = last_line(path).cannot("read", path)?;
        let note = last.strip_prefix(NOTE.as_bytes()).unwrap_or(b"{}");
        self.places = serde_json::from_slice(note).cannot("read", path)?;
        Ok(!self.places.is_empty())
    }

    pub fn weigh(&mut self, instruction: Instruction<'_>) {
        let Instruction { object, address, function, events, costs } = instruction;
        let Some(weight) = self.places.get(object).and_then(|it| it.get(&address)) else { return };
        for (index, (event, cost)) in events.iter().zip(costs).enumerate() {
            let weighed = (*cost as f64 * weight.factor(event)).ceil() as i64;
            if weighed < *cost {
                let saved = self.saved.entry(index).or_default().entry(function).or_default();
                *saved += (std::mem::replace(cost, weighed) - weighed) as f64;
            }
        }
    }

    /// Takes what was saved out of the calls that led to it, each by its share of its callee.
    pub fn lower_calls(&self, profile: &mut Profile) {
        const DEEPEST: usize = 100;
        for (&event, saved) in &self.saved {
            let own = |function: FunctionId| saved.get(&function).copied().unwrap_or(0.0);
            let with_calls = |mut costs: Vec<f64>, part: &dyn Fn(FunctionId) -> f64| {
                for call in profile.calls.iter().filter(|call| !call.site.recursive) {
                    costs[call.site.caller] += call.costs[event] as f64 * part(call.site.callee);
                }
                costs
            };
            let functions = || profile.functions.iter().enumerate();
            let counted = functions().map(|(id, it)| it.costs[event] as f64 + own(id)).collect();
            let totals = with_calls(counted, &|_| 1.0);
            // Each round takes the savings one caller further up.
            let mut parts = vec![0.0; totals.len()];
            for _ in 0..DEEPEST {
                let saved =
                    with_calls(functions().map(|(id, _)| own(id)).collect(), &|id| parts[id]);
                let next: Vec<f64> =
                    saved.iter().zip(&totals).map(|(it, all)| it / all.max(1.0)).collect();
                let is_settled = next.iter().zip(&parts).all(|(new, old)| new - old < 1e-6);
                parts = next;
                if is_settled {
                    break;
                }
            }
            for call in &mut profile.calls {
                let cost = &mut call.costs[event];
                *cost -= (*cost as f64 * parts[call.site.callee]).round() as i64;
            }
        }
    }
}

/// For a profile without addresses: the share of its instructions that ran in those functions of
/// `programs` which hold such an instruction.
pub fn share_at_most(profile: &Profile, programs: &[PathBuf]) -> f64 {
    let holds_one = |code: &[u8]| {
        may_hold_one(code)
            && Decoder::new(64, code, DecoderOptions::NONE)
                .iter()
                .any(|it| Repeat::of(&it).is_some())
    };
    let holders = programs.iter().flat_map(|program| elf::functions_whose_code(program, holds_one));
    let names: Vec<Option<String>> = holders.map(|raw| Some(symbol::readable(&raw?))).collect();
    let is_holder = |name: &str| {
        names.iter().any(|it| it.as_ref().map_or(name.starts_with(UNNAMED), |it| it == name))
    };
    profile.weights(Metric::INSTRUCTIONS).map_or(0.0, |weights| {
        profile.self_cost(&weights, |it| is_holder(&it.name)) as f64
            / profile.total(&weights).max(1) as f64
    })
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;

    #[test]
    fn only_repeated_copies_and_fills_are_weighed() {
        let found = |code: &[u8]| starting(code).map(|it| (it.element_bytes, it.copies));
        assert_eq!(found(&[0xf3, 0xaa]), Some((1, false)));
        assert_eq!(found(&[0x66, 0xf3, 0xab]), Some((2, false)));
        assert_eq!(found(&[0xf3, 0xa5]), Some((4, true)));
        assert_eq!(found(&[0xf3, 0x48, 0xa5]), Some((8, true)));
        let (single, compare, before_one) = ([0xa4], [0xf3, 0xa6], [0x90, 0xf3, 0xa4]);
        assert_eq!([&single[..], &compare, &before_one, &[]].map(found), [None; 4]);
    }

    #[test]
    fn only_gos_padding_weighs_nothing() {
        let factor = |code: &[u8], is_go| Weight::of(code, is_go).map(|it| it.factor("Ir"));
        for nop in [&[0x90][..], &[0x66, 0x90], &[0x0f, 0x1f, 0], &[0x66, 0x0f, 0x1f, 0x44, 0, 0]] {
            assert_eq!((factor(nop, true), factor(nop, false)), (Some(0.0), None));
        }
        let (pause, exchange) = ([0xf3, 0x90], [0x41, 0x90]);
        assert_eq!([pause, exchange].map(|code| factor(&code, true)), [None; 2]);
    }

    #[test]
    fn a_long_note_is_found_and_an_endless_one_refused() {
        let (file, note) = (tempfile::NamedTempFile::new().unwrap(), "x".repeat(3 << 20));
        std::fs::write(&file, format!("totals: 1\n{note}\n")).unwrap();
        assert_eq!(last_line(file.path()).unwrap().trim_ascii_end(), note.as_bytes());
        file.as_file().set_len(1 << 30).unwrap();
        assert!(last_line(file.path()).is_err());
    }
}
