//! Which of some chosen files went into each file that was written.
//!
//! Whatever a process writes is taken to come from all that it reads.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// A process, or one renaming.
#[derive(Default)]
struct Flow {
    reads: BTreeSet<PathBuf>,
    writes: BTreeSet<PathBuf>,
}

#[derive(Default)]
pub struct Lineage {
    followed: BTreeSet<PathBuf>,
    written: BTreeSet<PathBuf>,
    flows: Vec<Flow>,
}

impl Lineage {
    pub fn following(followed: BTreeSet<PathBuf>) -> Self {
        Self { followed, ..Self::default() }
    }

    pub fn follows(&self, path: &Path) -> bool {
        self.followed.contains(path)
    }

    pub fn new_flow(&mut self) -> usize {
        self.flows.push(Flow::default());
        self.flows.len() - 1
    }

    /// A pipe, which has no path, may be read before its writer has started.
    pub fn read(&mut self, flow: usize, path: &Path) {
        if self.followed.contains(path) || self.written.contains(path) || path.is_relative() {
            self.flows[flow].reads.insert(path.to_owned());
        }
    }

    pub fn write(&mut self, flow: usize, path: &Path) {
        self.written.insert(path.to_owned());
        self.flows[flow].writes.insert(path.to_owned());
    }

    /// Of a file, or of a folder with all that is in it.
    pub fn rename(&mut self, from: &Path, to: &Path) {
        let inside = self.written.range(from.to_owned()..).take_while(|it| it.starts_with(from));
        let mut moves: BTreeMap<PathBuf, PathBuf> = inside
            .filter_map(|path| Some((path.clone(), to.join(path.strip_prefix(from).ok()?))))
            .collect();
        moves.insert(from.to_owned(), to.to_owned());
        for (from, to) in moves {
            let flow = self.new_flow();
            self.read(flow, &from);
            self.write(flow, &to);
        }
    }

    pub fn finish(self) -> BTreeMap<PathBuf, BTreeSet<PathBuf>> {
        let mut sources: BTreeMap<&PathBuf, BTreeSet<&PathBuf>> =
            self.followed.iter().map(|path| (path, [path].into())).collect();
        let mut has_grown = !sources.is_empty();
        while std::mem::take(&mut has_grown) {
            for Flow { reads, writes } in &self.flows {
                let inputs: BTreeSet<&PathBuf> =
                    reads.iter().filter_map(|path| sources.get(path)).flatten().copied().collect();
                if inputs.is_empty() {
                    continue;
                }
                for path in writes {
                    let known = sources.entry(path).or_default();
                    has_grown |= !known.is_superset(&inputs);
                    known.extend(&inputs);
                }
            }
        }
        let made_from = |path| sources.get(path).into_iter().flatten().copied().cloned().collect();
        let files = self.written.iter().filter(|path| path.is_absolute());
        files.map(|path| (path.clone(), made_from(path))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn content_is_followed_through_pipes_files_and_moved_folders() {
        let mut lineage = Lineage::following(["/a.c".into()].into());
        for (reads, writes) in
            [("pipe:[1]", "/stage/app"), ("/a.c", "pipe:[1]"), ("/download", "/cache/data")]
        {
            let flow = lineage.new_flow();
            lineage.read(flow, reads.as_ref());
            lineage.write(flow, writes.as_ref());
        }
        lineage.rename("/stage".as_ref(), "/out".as_ref());
        let written = lineage.finish();
        assert_eq!(written[Path::new("/out/app")], ["/a.c".into()].into());
        assert!(written[Path::new("/cache/data")].is_empty());
    }
}
