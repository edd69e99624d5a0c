//! What differs between the two checkouts, line by line.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::Workspace;
use crate::lang::{file_kinds, is_lock_file};
use crate::model::{Change, Hunk, MovedDependency, Side, Sides};
use crate::sys::process::Process;
use crate::sys::{git, text};

/// Larger files are data, not source.
const MOST_BYTES: u64 = 4 << 20;

impl Workspace {
    pub fn change(&self) -> Change {
        let name = |path: &Path| path.to_string_lossy().into_owned();
        let all = Side::BOTH.iter().flat_map(|&side| self.checkouts[side].files.keys());
        let (root, project) = (name(&self.live_root()), name(&self.project));
        let known = all.map(|path| name(path)).collect();
        let mut change = Change { root, project, known, ..Change::default() };
        for path in self.changed_paths() {
            let texts = Sides::from_fn(|side| self.source(side, path).unwrap_or_default());
            if is_lock_file(path) {
                change.dependencies.extend(moved_dependencies(&name(path), &texts));
            }
            change.hunks.insert(name(path), hunks(path, &texts).unwrap_or_default());
        }
        change
    }

    /// Whether one of head's files is a test or the like. A name alone tells that, unless the file must run.
    pub fn is_auxiliary(&self, path: &Path, must_run: bool) -> bool {
        file_kinds::is_auxiliary(path, &|it| self.source(Side::Head, it))
            || (!must_run
                && path.strip_prefix(&self.project).is_ok_and(file_kinds::is_named_auxiliary))
    }

    /// The files that git sees renamed, each with its path on both sides.
    pub fn renamed_files(&self, base_commit: &str) -> Vec<Sides<PathBuf>> {
        let has_own = |side: Side| {
            let other = &self.checkouts[side.other()].files;
            self.checkouts[side].files.keys().any(|path| !other.contains_key(path))
        };
        if !Side::BOTH.into_iter().all(has_own) {
            return Vec::new();
        }
        // A partial clone's old files were fetched into base's checkout.
        let objects = self.root_of(Side::Base).join(".git/objects");
        let flags = ["--cached", "--find-renames", "-l0", "--diff-filter=R", "--name-status", "-z"];
        let git = git::command(&self.root_of(Side::Head)).args(["diff-index"]).args(flags);
        let git = git.args([base_commit]).var("GIT_ALTERNATE_OBJECT_DIRECTORIES", objects);
        let diff = Process { deadline: self.repository.deadline, ..git };
        // Without an answer they count as removed and new, which the report says.
        let output = diff.read_bytes().unwrap_or_default();
        let fields: Vec<PathBuf> = git::records(&output).map(git::path_from).collect();
        let pair = |it: &[PathBuf]| Sides { base: it[1].clone(), head: it[2].clone() };
        fields.chunks_exact(3).map(pair).collect()
    }

    /// A link is not followed: its target would end up quoted in a report.
    pub fn source(&self, side: Side, path: &Path) -> Option<String> {
        let path = self.root_of(side).join(path);
        path.symlink_metadata().ok().filter(|it| it.is_file() && it.len() <= MOST_BYTES)?;
        let bytes = std::fs::read(path).ok()?;
        (!bytes.contains(&0)).then(|| text::decode(&bytes).into_owned())
    }
}

fn hunks(path: &Path, texts: &Sides<String>) -> Result<Vec<Hunk>, git2::Error> {
    let mut options = git2::DiffOptions::new();
    options.context_lines(0).ignore_whitespace(true).patience(true);
    let (base, head) = (texts.base.as_bytes(), texts.head.as_bytes());
    let patch = git2::Patch::from_buffers(base, None, head, None, Some(&mut options))?;
    let lines = texts.map(|text| text.lines().collect::<Vec<_>>());
    let hash_comments = path.extension().is_none_or(|extension| {
        ["py", "sh", "rb", "pl", "toml", "yml", "yaml", "r"].iter().any(|each| extension == *each)
    });
    let code = |side: Side, line: u32| {
        code_of(lines[side].get(line as usize - 1).copied().unwrap_or_default(), hash_comments)
    };
    let describe = |ranges: Sides<Range<u32>>| {
        let old = ranges.base.clone().map(|line| code(Side::Base, line));
        let old: Vec<&str> = old.filter(|code| !code.is_empty()).collect();
        let new: Vec<u32> =
            ranges.head.clone().filter(|&line| !code(Side::Head, line).is_empty()).collect();
        let removal = ranges.head.start.min(lines.head.len() as u32).max(1);
        let code = Sides {
            base: old.join("\n"),
            head: new.iter().map(|&line| code(Side::Head, line)).collect::<Vec<_>>().join("\n"),
        };
        Hunk {
            first_code: (code.base != code.head).then(|| new.first().copied().unwrap_or(removal)),
            lines: ranges,
            code,
        }
    };
    let mut hunks = Vec::new();
    for index in 0..patch.num_hunks() {
        let (hunk, _) = patch.hunk(index)?;
        let range = |start: u32, count: u32| {
            if count == 0 { start + 1..start + 1 } else { start..start + count }
        };
        let (base, head) =
            (range(hunk.old_start(), hunk.old_lines()), range(hunk.new_start(), hunk.new_lines()));
        // Each line that was edited in place is a hunk, so that blame can name just that line.
        if base.len() == head.len() && base.len() <= 20 {
            hunks.extend(base.zip(head).map(|(base, head)| {
                describe(Sides { base: base..base + 1, head: head..head + 1 })
            }));
        } else {
            hunks.push(describe(Sides { base, head }));
        }
    }
    Ok(hunks)
}

/// A line without its comment, by the look of it.
fn code_of(line: &str, hash_comments: bool) -> &str {
    let line = line.trim();
    if line == "*"
        || ["* ", "*/"].iter().any(|start| line.starts_with(start))
        || (line.starts_with("/*") && line.find("*/").is_none_or(|at| at + 2 == line.len()))
    {
        return "";
    }
    line.split_once(if hash_comments { "#" } else { "//" })
        .filter(|(code, _)| !code.contains('"'))
        .map_or(line, |(code, _)| code.trim_end())
}

/// Reads the `[[package]]` tables that Cargo, uv, Poetry and PDM write.
fn moved_dependencies(lock_file: &str, texts: &Sides<String>) -> Vec<MovedDependency> {
    let packages = texts.map(|text| {
        let table: toml::Table = text.parse().unwrap_or_default();
        let entries = table.get("package").and_then(toml::Value::as_array).into_iter().flatten();
        let field = |entry: &toml::Value, key: &str| Some(entry.get(key)?.as_str()?.to_owned());
        BTreeSet::from_iter(entries.filter_map(|it| field(it, "name").zip(field(it, "version"))))
    });
    let moved = |(name, version): &(String, String)| {
        let old = packages.base.difference(&packages.head).find(|(each, _)| each == name);
        let versions = Sides { base: old.map(|it| it.1.clone()), head: Some(version.clone()) };
        MovedDependency { lock_file: lock_file.into(), name: name.clone(), versions }
    };
    packages.head.difference(&packages.base).map(moved).collect()
}
