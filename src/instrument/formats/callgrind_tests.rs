use super::callgrind::parse_into;
use crate::diagnostic::Result;
use crate::model::{Metric, Profile, ProfileBuilder};

const SAMPLE: &str = "# callgrind format\nversion: 1\ncreator: callgrind-3.19.0\ndesc: Trigger: Program termination\n\
        positions: instr line\nevents: Ir Dr\nsummary: 0\n\n\
        ob=(1) /app\nfl=(1) main.c\nfn=(1) (below main)\n0x10 5 3 1\n+2 +1 0x4 \nfi=(2) inline.h\n* 40 5\n\
        cob=(2) /lib.so\ncfi=(3) ???\ncfn=(2) 0x0000abc\ncalls=2 0x90 0\n* * 100 7\nfe=(1)\n\
        jfn=(3) walk'2\njcnd=1/2 +4 +1\n* -35\n+1 * 1\n\
        ob=(2)\nfl=(3)\nfn=(2)\n0x90 0 60 7\ncfn=(3)\ncalls=0 0 0\n* * 40\nfn=(3)\n0 0 40\n\ntotals: 113 8\n";

fn read(text: &str) -> Result<Profile> {
    let mut builder = ProfileBuilder::default();
    // A tiny buffer makes every line straddle it.
    parse_into(std::io::BufReader::with_capacity(7, text.as_bytes()), &mut builder, None)?;
    Ok(builder.finish())
}

fn total(profile: &Profile) -> i64 {
    profile.total(&profile.weights(Metric::INSTRUCTIONS).unwrap())
}

#[test]
fn the_whole_grammar_is_read() {
    let profile = read(&SAMPLE.replace('\n', "\r\n")).unwrap();
    let costs: Vec<(&str, &[i64])> =
        profile.functions.iter().map(|function| (&*function.name, &function.costs[..])).collect();
    assert_eq!(
        costs,
        [
            ("(below main)", &[13, 1][..]),
            ("(unnamed code in lib.so)", &[60, 7]),
            ("walk", &[40, 0])
        ]
    );
    let lines: Vec<(&str, u32, i64)> = profile
        .lines
        .iter()
        .map(|line| (&*profile.files[line.position.file], line.position.line, line.costs[0]))
        .collect();
    assert_eq!(lines, [("main.c", 5, 4), ("main.c", 6, 4), ("inline.h", 40, 5)]);
    let calls: Vec<(u64, i64, bool)> =
        profile.calls.iter().map(|call| (call.count, call.costs[0], call.site.recursive)).collect();
    assert_eq!(calls, [(2, 100, false), (0, 40, true)]);
}

#[test]
fn parts_add_up_by_event_name() {
    let profile = read(&format!(
        "{SAMPLE}part: 2\npositions: line\nevents: Dr Ir\nfn=(1)\n1 2 1000\ntotals: 2 1000\n"
    ))
    .unwrap();
    assert_eq!((total(&profile), profile.functions[0].costs[1]), (1113, 3));
}

#[test]
fn callgrind_goes_on_from_the_last_self_cost_and_other_writers_from_the_call() {
    let lines = |creator: &str| {
        let costs = "events: Ir\nfl=a.c\nfn=f\n10 1\ncfn=g\ncalls=1 50\n+4 3\n+5 2\ntotals: 3\n";
        let profile = read(&format!("version: 1\ncreator: {creator}\n{costs}")).unwrap();
        Vec::from_iter(profile.lines.iter().map(|it| it.position.line))
    };
    assert_eq!([lines("callgrind-3.19.0"), lines("xdebug")], [[10, 15], [10, 19]]);
}

#[test]
fn cachegrind_is_a_subset() {
    let text = "desc: I1 cache: 1 B\ncmd: ./a\nevents: Ir I2mr\nfl=a.c\nfn=f\n1 10 .\n2 -3 1\nsummary: 7 1\n";
    assert_eq!((total(&read(text).unwrap()), read(text).unwrap().events[1].as_str()), (7, "ILmr"));
    assert!(read(&text.replace("summary: 7 1\n", "")).unwrap_err().message.contains("truncated"));
}

#[test]
fn damage_is_an_error_with_its_line() {
    for (from, to, says) in [
        ("totals: 113", "totals: 114", "line 36: the costs add up to 113"),
        ("totals: 113 8\n", "", "truncated"),
        ("5 3 1\n", "5 3 1 1\n", "line 12: there are more costs"),
        ("5 3 1\n", "5 3x\n", "line 12: a number was expected"),
        ("fe=(1)", "fe=(9)", "never defined"),
        ("* * 100 7\n", "", "must follow `calls=`"),
        ("fe=(1)", "garbage", "not a line of the Callgrind format"),
    ] {
        let message = read(&SAMPLE.replacen(from, to, 1)).unwrap_err().message;
        assert!(message.contains(says), "{message}");
    }
    assert!(read("").is_err());
}
