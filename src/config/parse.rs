//! Reading the file, with errors that point at the mistake.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::Path;

use super::entry::BenchEntry;
use super::file::Config;
use super::room::Room;
use super::suite::Suite;
use crate::diagnostic::{Context, Diagnostic, Result, nearest, quoted};
use crate::model::look_alikes;

const MAX_BYTES: u64 = 1 << 20;

pub fn load(path: &Path) -> Result<Config> {
    let mut bytes = Vec::new();
    let file = std::fs::File::open(path).cannot("read", path)?;
    file.take(MAX_BYTES + 1).read_to_end(&mut bytes).cannot("read", path)?;
    parse(&bytes, &path.file_name().unwrap_or_default().to_string_lossy())
}

/// `origin` names the file in errors.
pub fn parse(bytes: &[u8], origin: &str) -> Result<Config> {
    if bytes.len() as u64 > MAX_BYTES {
        return Err(Diagnostic::new(format!("{origin} is larger than the limit of 1 MiB"))
            .help("check that this is the right file"));
    }
    let mut text = String::new();
    encoding_rs_io::DecodeReaderBytes::new(bytes)
        .read_to_string(&mut text)
        .context(format_args!("cannot read {origin}"))
        .map_err(|problem| problem.help("save it as UTF-8"))?;
    // A carriage return left in a multi-line string would reach the shell.
    let text = text.replace("\r\n", "\n");
    let config: Config = toml::from_str(&text).map_err(|error| located(&error, &text, origin))?;
    check(&config).map_err(|problem| problem.during(origin))?;
    Ok(config)
}

fn located(error: &toml::de::Error, text: &str, origin: &str) -> Diagnostic {
    let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
    let line = before.matches('\n').count() + 1;
    let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
    let (message, help) = reworded(error.message());
    let whole_line = text.lines().nth(line - 1).unwrap_or_default();
    let pointed_at = error.span().and_then(|span| text.get(span.start..)?.lines().next());
    // The parser may stop some way after it, as at the end of a string that a curly quote did not close.
    let help = match pointed_at
        .and_then(look_alikes::advice)
        .or_else(|| look_alikes::advice(whole_line))
    {
        Some(advice) => format!("that line {advice}. If that is meant: {help}"),
        None => help,
    };
    let source: String = whole_line.chars().take(200).collect();
    let caret = (column <= 200).then(|| format!("{:>column$}", "^"));
    Diagnostic::new(format!("{origin}:{line}:{column}: {message}"))
        .evidence([source].into_iter().chain(caret))
        .help(help)
}

/// serde lists every key that it knows; the nearest one is more use.
fn reworded(message: &str) -> (String, String) {
    let unknown = [("unknown field `", "key"), ("unknown variant `", "value")]
        .into_iter()
        .find_map(|(prefix, noun)| {
            let (word, expected) = message.strip_prefix(prefix)?.rsplit_once("`, expected")?;
            // Other letter cases are accepted, but are not worth listing.
            let known = expected
                .split('`')
                .skip(1)
                .step_by(2)
                .filter(|known| !known.contains(char::is_uppercase));
            Some((noun, word, known.collect::<Vec<_>>()))
        });
    match unknown {
        Some((noun, word, known)) => (
            format!("unknown {noun} `{word}`"),
            format!(
                "did you mean {}? Known here: {}",
                quoted(nearest(word, known.iter().copied(), 1)),
                quoted(&known)
            ),
        ),
        None => (
            message.replace("missing field", "missing key"),
            "correct that line; docs/config.md describes every key".into(),
        ),
    }
}

fn check(config: &Config) -> Result<()> {
    config.bench.iter().try_for_each(BenchEntry::check)?;
    config.suite.iter().try_for_each(Suite::check)?;
    Room::after(config)?;
    let mut names = BTreeSet::new();
    if let Some(twice) =
        config.entries().map(|entry| entry.name.0).find(|name| !names.insert(name.clone()))
    {
        return Err(Diagnostic::new(format!("two benchmarks are named `{twice}`"))
            .help("give each its own name"));
    }
    let mut suites = config.suite.iter().enumerate();
    if suites
        .any(|(index, suite)| config.suite[..index].iter().any(|other| other.is_same_as(suite)))
    {
        return Err(Diagnostic::new("two suites have the same harness, folder and name")
            .help("give each its own `name`"));
    }
    let tables = config
        .bench
        .iter()
        .map(|entry| &entry.env)
        .chain(config.overrides.iter().map(|each| &each.env))
        .chain(config.suite.iter().flat_map(|suite| [&suite.env, &suite.build_env]));
    let mut variables = tables.chain([&config.env]).flat_map(|table| table.keys());
    if let Some(bad) = variables.find(|name| name.is_empty() || name.contains(['=', '\0'])) {
        return Err(Diagnostic::new(format!("`{bad}` cannot name a variable"))
            .help("write `env = { NAME = \"value\" }`"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Limits, Metric};

    const CLEAN: &str = "build = '''\nmake\nmake all'''\n[thresholds]\ntime = \"off\"\n[[bench]]\nname = \"a\"\ncommand = [\"./a\"]\ntimeout = \"90s\"\nthresholds = { instructions = \"0.5%\" }\n";

    fn problem(text: &str) -> String {
        let problem = parse(text.as_bytes(), "perfgate.toml").unwrap_err();
        format!("{} / {}", problem.message, problem.help.unwrap())
    }

    #[test]
    fn files_as_people_save_them_read_like_clean_ones() {
        let clean = parse(CLEAN.as_bytes(), "").unwrap();
        let messy = CLEAN
            .replace('\n', "\r\n")
            .replace("off", "OFF")
            .replace("0.5%", " 0.5 % ")
            .replace("90s", "1m 30S");
        let utf16: Vec<u8> =
            format!("\u{feff}{messy}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(parse(format!("\u{feff}{messy}").as_bytes(), "").unwrap(), clean);
        assert_eq!(parse(&utf16, "").unwrap(), clean);
    }

    #[test]
    fn a_misspelt_key_is_located_and_corrected() {
        let text = problem(&CLEAN.replace("instructions", "instuctions"));
        assert!(
            text.starts_with(
                "perfgate.toml:10:16: unknown key `instuctions` / did you mean `instructions`?"
            ),
            "{text}"
        );
    }

    #[test]
    fn a_character_that_looks_like_another_is_named() {
        for (from, to, says) in [
            ("name = ", "name\u{a0}= ", "a no-break space (U+00A0)"),
            ("name = ", "name =\u{a0}", "a no-break space (U+00A0)"),
            ("name = ", "\u{a0}\u{a0}name = ", "a no-break space (U+00A0)"),
            ("[[bench]]", "\u{3000}\n[[bench]]", "a typographic space (U+3000)"),
            ("timeout", "time\u{200b}out", "a zero-width character (U+200B)"),
            ("\"a\"", "\u{201c}a\u{201d}", "a curly quote (U+201C); type `\"`"),
            ("\"a\"", "\"a\u{201d}", "a curly quote (U+201D)"),
            ("0.5%", "0.5\u{ff05}", "a full-width character (U+FF05)"),
            ("[[bench]]", "\u{feff}[[bench]]", "a byte-order mark"),
        ] {
            let text = problem(&CLEAN.replace(from, to));
            assert!(text.contains(says), "{text}");
        }
        assert!(parse(format!("# it\u{2019}s\u{a0}fine\n{CLEAN}").as_bytes(), "").is_ok());
    }

    #[test]
    fn bad_values_are_refused() {
        for (from, to, says) in [
            ("\"0.5%\"", "0.5", "such as \"2%\""),
            ("0.5%", "0,5%", "not a percentage"),
            ("0.5%", "-1%", "not a percentage"),
            ("0.5%", "NaN%", "not a percentage"),
            ("90s", "90", "not a duration"),
            ("[\"./a\"]", "[]", "must start with a program"),
            ("name = \"a\"\n", "", "missing key `name`"),
            ("[[bench]]", "[[bench]]\nname = 'a'\ncommand = 'x'\n[[bench]]", "two benchmarks"),
        ] {
            assert!(problem(&CLEAN.replace(from, to)).contains(says), "{to}");
        }
        assert!(problem(&"#".repeat(2 << 20)).contains("1 MiB"));
    }

    #[test]
    fn flags_outrank_a_benchmark_which_outranks_the_file() {
        let config = parse(CLEAN.as_bytes(), "").unwrap();
        let limits = &config.benchmarks(&Limits::default())[0].limits;
        assert_eq!(
            [Metric::INSTRUCTIONS, Metric::CYCLES, Metric::TIME].map(|metric| limits.get(metric)),
            [Some(0.005), Some(0.1), None]
        );
        let flags = Limits([(Metric::INSTRUCTIONS, Some(0.07))].into());
        assert_eq!(config.benchmarks(&flags)[0].limits.get(Metric::INSTRUCTIONS), Some(0.07));
    }
}
