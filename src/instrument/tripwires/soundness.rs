//! Makes random edits to a C and a Rust program, and holds every proof against Callgrind's counts.
//!
//! `PERFGATE_EDITS` sets how many edits there are.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::wiring::Wiring;
use crate::sys::trace::BREAKPOINT;

/// Each base gets so many edits, one at a time.
const EDITS_OF_A_BASE: usize = 20;

struct Language {
    name: &'static str,
    /// Its part of all edits, in fifths.
    share: usize,
    sources: &'static [(&'static str, &'static str)],
    /// Its choices are the same for a base and its edits.
    compiler: &'static str,
    /// An edit may change these.
    arguments: &'static str,
}

const LANGUAGES: [Language; 2] = [
    Language {
        name: "C",
        share: 4,
        sources: &[("program.c", "program.c"), ("other.c", "other.c")],
        compiler: "cc -w «-O2¦-O2¦-O3¦-O1¦-Os¦-O0» «-fpie -pie¦-fpie -pie¦-fpic -pie¦-fno-pie -no-pie¦-fno-pie -static» \
            «¦-ffunction-sections -fdata-sections -Wl,--gc-sections¦-fmerge-all-constants¦-fno-plt¦-fno-toplevel-reorder¦-fno-asynchronous-unwind-tables»",
        arguments: "«program.c other.c¦other.c program.c»",
    },
    Language {
        name: "Rust",
        share: 1,
        sources: &[("program.rs", "program.rs.txt")],
        compiler: "rustc -Awarnings --edition=2021 -Cstrip=debuginfo -Copt-level=«3¦3¦2¦s¦1» \
            -Ccodegen-units=«1¦16» «¦¦-Cpanic=abort¦-Crelocation-model=static»",
        arguments: "program.rs",
    },
];

/// Text in turn with the options of each choice.
struct Template(Vec<Vec<String>>);

impl Template {
    fn of(text: &str) -> Self {
        Self(text.split(['«', '»']).map(|it| it.split('¦').map(String::from).collect()).collect())
    }

    fn draw(&self, random: &mut fastrand::Rng) -> Vec<usize> {
        self.0.iter().map(|options| random.usize(..options.len())).collect()
    }

    fn text(&self, picks: &[usize]) -> String {
        self.0.iter().zip(picks).map(|(options, &pick)| options[pick].as_str()).collect()
    }

    /// One choice, or now and then two.
    fn edit(&self, picks: &[usize], random: &mut fastrand::Rng) -> Vec<usize> {
        let (mut edited, count) = (picks.to_vec(), 1 + usize::from(random.u8(..4) == 0));
        let differs = |edited: &[usize], at: usize| self.0[at][edited[at]] != self.0[at][picks[at]];
        while (0..picks.len()).filter(|&at| differs(&edited, at)).count() < count {
            let at = random.usize(..picks.len());
            edited[at] = random.usize(..self.0[at].len());
        }
        edited
    }
}

struct Built {
    program: Vec<u8>,
    /// By part: its result, and its instructions.
    parts: BTreeMap<u32, (u32, u64)>,
}

fn shell(folder: &Path, script: &str) -> Vec<u8> {
    let run = duct::cmd!("sh", "-ec", script).dir(folder).env("LD_BIND_NOW", "1");
    run.stdout_capture().run().unwrap_or_else(|error| panic!("{script}: {error}")).stdout
}

/// Each part that got to its end says its number, its process and its result.
fn said(output: &[u8]) -> Vec<[u32; 3]> {
    let word = |part: &[u8], at: usize| u32::from_ne_bytes(part[at..at + 4].try_into().unwrap());
    output.chunks(12).map(|part| [0, 4, 8].map(|at| word(part, at))).collect()
}

/// `text` is the arguments and then the sources, with a zero after each.
fn build(
    folder: &Path,
    language: &Language,
    (compiler, strips): (&str, bool),
    text: &str,
) -> Built {
    let mut texts = text.split('\0');
    let arguments = texts.next().unwrap();
    for ((name, _), source) in language.sources.iter().zip(texts) {
        std::fs::write(folder.join(name), source).unwrap();
    }
    let count = "valgrind -q --tool=callgrind --toggle-collect=measured --toggle-collect=prepare --callgrind-out-file=out.%p";
    let finish = if strips { "strip program" } else { ":" };
    let output = shell(
        folder,
        &format!("rm -f out.*; {compiler} {arguments} -o program; {count} ./program; {finish}"),
    );
    let part = |[number, process, result]: [u32; 3]| {
        let profile = std::fs::read_to_string(folder.join(format!("out.{process}"))).unwrap();
        let total = profile.lines().find_map(|line| line.strip_prefix("totals: ")).unwrap();
        (number, (result, total.trim().parse().unwrap()))
    };
    Built {
        program: std::fs::read(folder.join("program")).unwrap(),
        parts: said(&output).into_iter().map(part).collect(),
    }
}

/// The parts that live through a run in which each doubted instruction would end them.
fn proved(folder: &Path, head: &Built, base: &Built) -> Vec<u32> {
    let wiring = Wiring::of(&head.program, &base.program).unwrap();
    let mut wired = head.program.clone();
    for wire in wiring.unmet(&BTreeSet::new()).filter(|it| wiring.is_doubted(it.start)) {
        wired[(wire.start - wiring.address + wiring.offset) as usize] = BREAKPOINT;
    }
    std::fs::write(folder.join("bytes"), wired).unwrap();
    // Another thread's child could hold a file open that this process wrote, and none may be run then.
    let output =
        shell(folder, "cp bytes wired; chmod +x wired; ulimit -c 0; exec 2>&-; ./wired || true");
    said(&output).into_iter().map(|[number, ..]| number).filter(|_| wiring.starts_alike).collect()
}

#[derive(Default)]
struct Tally {
    edits: usize,
    /// Parts whose count or result the edit changed, and those that it did not.
    changed: usize,
    unchanged: usize,
    proofs: usize,
    wrong: Vec<String>,
}

fn try_base(language: &Language, seed: u64, edits: usize, tally: &mut Tally) {
    let (folder, random) = (tempfile::tempdir().unwrap(), &mut fastrand::Rng::with_seed(seed));
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/edits");
    let sources = language
        .sources
        .iter()
        .map(|(_, name)| std::fs::read_to_string(fixtures.join(name)).unwrap());
    let template = Template::of(
        &Vec::from_iter([language.arguments.into()].into_iter().chain(sources)).join("\0"),
    );
    let compilers = Template::of(language.compiler);
    let way = (&*compilers.text(&compilers.draw(random)), random.u8(..4) == 0);
    let picks = template.draw(random);
    let base = build(folder.path(), language, way, &template.text(&picks));
    for _ in 0..edits {
        let edited = template.edit(&picks, random);
        let head = build(folder.path(), language, way, &template.text(&edited));
        assert!(head.parts.len() > 20 && head.parts.values().all(|it| it.1 > 0), "{way:?}");
        let (proved, differs) = (proved(folder.path(), &head, &base), |part: &u32| {
            base.parts[part] != head.parts[part]
        });
        let changed = head.parts.keys().filter(|it| differs(it)).count();
        (tally.edits, tally.proofs) = (tally.edits + 1, tally.proofs + proved.len());
        (tally.changed, tally.unchanged) =
            (tally.changed + changed, tally.unchanged + head.parts.len() - changed);
        let options =
            template.0.iter().zip(picks.iter().zip(&edited)).filter(|(_, (from, to))| from != to);
        let edit =
            Vec::from_iter(options.map(|(options, (&from, &to))| (&options[from], &options[to])));
        let told = |part: &u32| {
            format!(
                "seed {seed}, {way:?}, {edit:?}: part {part} went from {:?} to {:?}",
                base.parts[part], head.parts[part]
            )
        };
        tally.wrong.extend(proved.iter().filter(|it| differs(it)).map(told));
    }
}

#[test]
fn no_proof_is_wrong() {
    let (edits, of_a_base) = match std::env::var("PERFGATE_EDITS") {
        Ok(edits) => (edits.parse().unwrap(), EDITS_OF_A_BASE),
        Err(_) => (40, 4),
    };
    let (threads, mut wrong) = (crate::sys::host::cores(), Vec::new());
    for language in &LANGUAGES {
        let work = |first: usize| {
            let (mut tally, bases) = (Tally::default(), edits * language.share / 5 / of_a_base);
            (first..bases)
                .step_by(threads)
                .for_each(|seed| try_base(language, seed as u64, of_a_base, &mut tally));
            tally
        };
        let tallies: Vec<Tally> = std::thread::scope(|scope| {
            let running =
                Vec::from_iter((0..threads).map(|first| scope.spawn(move || work(first))));
            running.into_iter().map(|it| it.join().unwrap()).collect()
        });
        let sum = |of: fn(&Tally) -> usize| tallies.iter().map(of).sum::<usize>();
        let [edits, changed, unchanged, proofs, errors] = [
            |it: &Tally| it.edits,
            |it: &Tally| it.changed,
            |it: &Tally| it.unchanged,
            |it: &Tally| it.proofs,
            |it: &Tally| it.wrong.len(),
        ]
        .map(sum);
        println!(
            "{}: {edits} edits changed {changed} parts and not {unchanged}; {proofs} proofs, {errors} wrong",
            language.name
        );
        assert!(changed > 0 && 10 * proofs > unchanged, "too few proofs to show anything");
        wrong.extend(tallies.into_iter().flat_map(|it| it.wrong));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// One of this seed's edits changes a stripped table, and also moves a pointer into its middle.
#[test]
#[ignore = "slow"]
fn a_table_that_is_cut_differently_is_still_compared_from_its_end() {
    let mut tally = Tally::default();
    try_base(&LANGUAGES[0], 54, EDITS_OF_A_BASE, &mut tally);
    assert!(tally.proofs > 0 && tally.wrong.is_empty(), "{}", tally.wrong.join("\n"));
}
