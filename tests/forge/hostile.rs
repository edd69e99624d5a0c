//! Nothing in a report can become Markdown, HTML, a mention or a workflow command.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use serde_json::{Value, json};

use crate::fake_github::GitHub;
use crate::reports::{HEAD, bench, report};

/// Each holds `evil` wherever it would take effect.
const ATTACKS: [&str; 24] = [
    "<img src=evil> </details><!-- evil",
    "`<img src=evil>`",
    "`` <img src=evil> ` <b>evil</b>",
    "\\`<img src=evil>\\",
    "[evil](http://evil.invalid) ![evil](evil) <http://evil.invalid>",
    "http://evil.invalid www.evil.invalid me@evil.invalid",
    "@evil #1 GH-1 :evil: &#64;evil &commat;evil",
    "` @evil #1 `",
    "**evil** _evil_ ~~evil~~ $evil$ [^evil]",
    "a | <img src=evil> \\| <b>evil</b> \\\\| @evil",
    "a\n\n# evil\n\n<img src=evil>\r\r@evil",
    "```\n<img src=evil>\n```",
    "~~~ evil",
    "- evil",
    "1. evil",
    "> evil",
    "/close evil",
    "::error::evil",
    "a\n::error::evil\r::add-mask::evil %0A::error::evil",
    "##[error]evil ###[error]evil",
    "\u{0}\u{1b}[2Jevil\u{202e}\u{ffff}]]>\"'&",
    // Masking what looks like a URL's password must not take a closing mark with it.
    "`a://`@b `<img src=evil>`",
    "@evil://",
    "../../evil) [evil](evil",
];

/// A report with `text` in every place that takes text.
fn poisoned(text: &str) -> Value {
    let problem = json!({ "message": text, "evidence": [text, text], "help": text });
    let caveats = json!([{ "kind": text, "message": text, "remedy": text }]);
    // An opening that cuts a text short gives it whole further down, so these are always too long.
    let long = format!("{text}{}", " and more".repeat(30));
    let mut worst = bench(text, 12);
    let metric = &mut worst["metrics"]["instructions"];
    metric["instrument"] = text.into();
    metric["functions"][0] =
        json!({ "name": text, "was": text, "moved": [text], "head": 120_000, "delta": 120_000 });
    worst["explanation"] = json!({
        "function": text, "caller": text, "outside_diff": long,
        "line": { "file": text, "line": 1, "text": text, "function": text },
    });
    (worst["diagnosis"], worst["reason"], worst["renamed_from"], worst["caveats"]) =
        (text.into(), long.into(), text.into(), caveats.clone());
    let drifted = |status: &str| {
        let drift = json!({
            "status": status, "metric": text, "reason": text,
            "total": worst["metrics"]["instructions"], "accepted": [{ "commit": text }],
        });
        json!({ "name": format!("{text}{status}"), "status": "unchanged", "drift": drift })
    };
    let drifted = ["regressed", "inherited", "inconclusive"].map(drifted);
    let mut report = report([
        worst,
        bench(&format!("{text}1"), 0),
        json!({ "name": format!("{text}2"), "status": "failed", "error": problem }),
        json!({ "name": format!("{text}3"), "status": "accepted", "reason": text }),
        json!({ "name": format!("{text}4"), "status": "regressed",
                "budgets": [{ "pattern": text, "status": "regressed", "instrument": text }] }),
    ]);
    report["benchmarks"].as_array_mut().unwrap().extend(drifted);
    let commit = json!({ "name": text, "commit": text, "subject": text, "reason": text });
    let rise = json!({ "since": text, "suspects": [commit, commit] });
    report["bisection"] = json!({
        "good": commit, "bad": commit, "skipped": [commit], "rises": [rise, { "suspects": [commit] }],
    });
    report["anchor"] = commit;
    (report["errors"], report["caveats"]) = (json!([problem]), caveats);
    (report["base"]["name"], report["head"]["name"]) = (text.into(), text.into());
    report
}

/// The elements of a page, less links to its own source, once its prose is shown to be inert.
fn structure(markdown: &str, home: &str) -> Vec<String> {
    let options = Options::ENABLE_TABLES
        | Options::ENABLE_STRIKETHROUGH
        | Options::ENABLE_FOOTNOTES
        | Options::ENABLE_MATH;
    let (mut elements, mut prose, mut is_code) = (Vec::new(), String::new(), false);
    for event in Parser::new_ext(markdown, options) {
        match event {
            Event::Text(text) if !is_code => prose += &text,
            Event::Text(_) | Event::Code(_) => prose.push(' '),
            Event::Start(Tag::Link { dest_url, .. }) => {
                assert!(dest_url.starts_with(home) && !dest_url.contains("/../"), "{dest_url}")
            }
            Event::End(TagEnd::Link) => {}
            other => {
                is_code = matches!(other, Event::Start(Tag::CodeBlock(_)));
                prose.push('\n');
                elements.push(format!("{other:?}"));
            }
        }
    }
    // Forges look for these in the rendered text.
    for live in ["@evil", "#1", "GH-1", ":evil:", "://", "www.", "\n/close"] {
        assert!(!prose.contains(live), "{live:?} is live in:\n{markdown}");
    }
    elements
}

#[test]
#[ignore = "needs GitHub's OpenAPI description"]
fn text_cannot_change_the_shape_of_a_comment_or_reach_the_runner() {
    let mut github = GitHub::start();
    github.job.set("PERFGATE_INPUT_COMMENT", "true");
    let home = format!("{}/octo/app/blob/{HEAD}/", github.server.url);
    let publish = |text: &str| {
        let folder = "../temp/perfgate/default/reports";
        let mut report = poisoned(text);
        report["verdict"] = "fail".into();
        github.job.write(&format!("{folder}/report.json"), &report.to_string());
        github.job.write("../step_summary", "");
        github.job.write("../output", "");
        let outcome = github.job.run(&["action", "publish"]);
        outcome.exits(0);

        let log = outcome.stdout + &outcome.stderr;
        assert!(!log.contains("##[") && !log.contains(['\r', '\x1b']), "{log}");
        let commands = log.lines().filter(|line| line.trim_start().starts_with("::"));
        let commands =
            commands.inspect(|line| assert!(line.contains("title=perfgate::"), "{line}"));
        let xml = github.job.read(&format!("{folder}/junit.xml"));
        let junit = roxmltree::Document::parse(&xml).unwrap_or_else(|e| panic!("{e}:\n{xml}"));
        let elements = junit.descendants().filter(|node| node.is_element());
        let pages = [github.only_comment(), github.file("step_summary")];
        (
            pages.map(|page| structure(&page, &home)),
            commands.count(),
            elements.map(|node| node.tag_name().name().to_owned()).collect::<Vec<_>>(),
            github.file("output"),
        )
    };
    let harmless = publish("plain");
    assert!(harmless.1 > 0 && harmless.2.contains(&"failure".into()));
    for attack in ATTACKS {
        assert!(publish(attack) == harmless, "{attack:?} changed:\n{}", github.only_comment());
    }
}

#[test]
#[ignore = "needs GitHub's OpenAPI description"]
fn a_commit_that_is_not_one_is_never_linked() {
    let github = GitHub::start();
    let mut forged = report([bench("parse", 12)]);
    forged["head"]["commit"] = "../../../evil".into();
    github.comment(&forged, &["--dry-run"]).exits(0).says(&["src/scan.c:7"]).omits("](");
}
