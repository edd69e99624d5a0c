//! Make, and the tools and languages that have no folder here.

use super::LanguageSupport;
use super::starter::{Starter, Tree, Work};
use crate::model::RuntimeFacts;

pub fn support() -> LanguageSupport {
    LanguageSupport {
        starter: Some(make),
        lock_files: &[("Gemfile", &["Gemfile.lock"]), ("composer.json", &["composer.lock"])],
        toolchain_files: &[".tool-versions", "mise.toml"],
        output_variables: &[
            "DESTDIR",
            "KBUILD_OUTPUT",
            "MAKEOBJDIR",
            "MAKEOBJDIRPREFIX",
            "ZIG_LOCAL_CACHE_DIR",
        ],
        runtime: RuntimeFacts {
            seed_variables: &["PERL_HASH_SEED"],
            thread_variables: &["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"],
            ..RuntimeFacts::default()
        },
        ..LanguageSupport::default()
    }
}

fn make(tree: &Tree) -> Option<Starter> {
    let text = tree.read(tree.first_of(&["GNUmakefile", "makefile", "Makefile"])?);
    Some(Starter {
        build: Some("make".into()),
        work: Work::program(default_program(tree, &text).map(|name| format!("./{name}"))),
        ..Starter::new("a Make project", &["make"])
    })
}

/// The first program among what plain `make` makes, as far as simple rules and variables tell.
fn default_program(tree: &Tree, makefile: &str) -> Option<String> {
    let mut variables: Vec<(String, String)> = Vec::new();
    let mut rules: Vec<(String, String, bool)> = Vec::new();
    for line in makefile.replace("\\\n", " ").lines() {
        if line.starts_with('\t') {
            rules.last_mut().into_iter().for_each(|(.., links)| *links |= line.contains("-o"));
            continue;
        }
        let line = line.split('#').next().unwrap_or_default().to_owned();
        let line = variables.iter().rev().fold(line, |line, (name, value)| {
            line.replace(&format!("$({name})"), value).replace(&format!("${{{name}}}"), value)
        });
        if let Some((name, value)) = line.split_once('=') {
            variables.push((name.trim_end_matches([':', '?', ' ']).into(), value.trim().into()));
        } else if let Some((target, needs)) = line.split_once(':')
            && !target.starts_with('.')
            && !target.contains('%')
        {
            rules.push((target.trim().into(), needs.into(), false));
        }
    }
    let is_program = |name: &&str| {
        let has_source = ["c", "cc", "cpp"].iter().any(|end| tree.has(&format!("{name}.{end}")));
        let is_linked = rules.iter().any(|(target, _, links)| target == name && *links);
        let is_plain =
            ["c", "cc", "cpp"].iter().all(|end| tree.does_fixed_work(&format!("{name}.{end}")));
        !name.contains(['.', '$']) && (has_source || is_linked) && is_plain
    };
    let (goal, needs, _) = rules.first()?;
    goal.split_whitespace().chain(needs.split_whitespace()).find(is_program).map(String::from)
}
