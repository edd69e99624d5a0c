//! Seeded property tests.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use super::Format;
use super::exercise::{FORMATS, exercise};

fn seed(name: &str) -> String {
    std::fs::read_to_string(format!("{}/tests/fuzz/seeds/{name}", env!("CARGO_MANIFEST_DIR")))
        .unwrap()
}

fn first_total(format: Format, text: &str) -> crate::diagnostic::Result<i64> {
    Ok(format.parse(text.as_bytes())?.functions.iter().map(|function| function.costs[0]).sum())
}

#[test]
fn each_seed_is_detected_and_has_its_total() {
    for ((name, format), total) in FORMATS.into_iter().zip([1100, 3_000_000_000, 3, 400, 100]) {
        assert_eq!(
            (Format::detect(&seed(name)).unwrap(), first_total(format, &seed(name)).unwrap()),
            (format, total),
            "{name}"
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn damage_never_panics(which in 0..5_usize, edits in prop::collection::vec((any::<Index>(), 0..20_usize, "[ -~\n\té]{0,6}|9{20}"), 1..6)) {
        let mut bytes = seed(FORMATS[which].0).into_bytes();
        for (at, length, text) in edits {
            let start = at.index(bytes.len());
            bytes.splice(start..bytes.len().min(start + length), text.bytes());
        }
        exercise(FORMATS[which].1, &bytes);
    }

    #[test]
    fn a_truncated_callgrind_file_never_reads_as_a_smaller_one(at in any::<Index>()) {
        let text = seed("callgrind");
        prop_assert!(first_total(Format::Callgrind, &text[..at.index(text.len())]).ok().is_none_or(|total| total == 1100));
    }

    #[test]
    fn every_way_of_writing_costs_adds_up(costs in prop::collection::vec((0..4_usize, 1..1000_i64, 0..1_000_000_i64, any::<bool>()), 1..40)) {
        let (mut callgrind, mut folded, mut script, mut line) = ("events: Ir\nfl=a.c\n".to_owned(), String::new(), String::new(), 0);
        for &(function, next, cost, compressed) in &costs {
            callgrind += &if compressed { format!("fn=({function}) f{function}\n{:+} {cost:#x}\n", next - line) } else { format!("fn=f{function}\n{next} {cost}\n") };
            folded += &format!("main;f{function} {cost}\n");
            script += &format!("a b 7 1.5: {cost} cycles:u:\n\t1f f{function}+0x1 (/a b)\n\n");
            line = next;
        }
        let total: i64 = costs.iter().map(|entry| entry.2).sum();
        prop_assert_eq!(first_total(Format::Callgrind, &callgrind).unwrap(), total);
        prop_assert_eq!(first_total(Format::Folded, &folded).unwrap(), total);
        prop_assert_eq!(Format::PerfScript.parse(script.as_bytes()).unwrap().functions.iter().map(|function| function.costs[1]).sum::<i64>(), total);
    }
}
