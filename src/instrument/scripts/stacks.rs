//! Names the frames that a runtime reports, and adds their samples up.

use std::path::Path;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::outline::Outline;
use crate::model::script::{full_name, library_path};
use crate::model::{FileId, FunctionId, Language, Position, Profile, ProfileBuilder};
use crate::sys::files;

pub const EVENTS: [&str; 2] = ["samples", "time"];

pub struct Stacks<'a> {
    root: &'a Path,
    builder: ProfileBuilder,
    sources: FxHashMap<String, Rc<Source>>,
}

pub struct Source {
    pub id: FileId,
    /// Only of the project's own files.
    pub outline: Option<Outline>,
    label: String,
}

#[derive(Clone)]
pub struct Frame {
    pub function: FunctionId,
    pub position: Option<Position>,
    /// A callback or a comprehension, which counts as the function that it is written in.
    pub is_part: bool,
}

/// The path by which the project knows a file that a runtime reached through links or `..`.
pub fn resolved(file: &Path, root: &Path) -> std::path::PathBuf {
    let inner =
        || Some(file.canonicalize().ok()?.strip_prefix(root.canonicalize().ok()?).ok()?.to_owned());
    inner().map_or_else(|| files::normalize(file), |inner| root.join(inner))
}

impl<'a> Stacks<'a> {
    pub fn new(root: &'a Path) -> Self {
        Self { root, builder: ProfileBuilder::with_events(&EVENTS), sources: FxHashMap::default() }
    }

    /// `file` is absolute, or else names something that is built in.
    pub fn source(&mut self, file: &str, language: Language) -> Rc<Source> {
        if let Some(known) = self.sources.get(file) {
            return known.clone();
        }
        let path =
            if file.starts_with('/') { resolved(file.as_ref(), self.root) } else { file.into() };
        let name = path.to_string_lossy();
        let own = path.strip_prefix(self.root).unwrap_or(&path).to_string_lossy();
        let library = library_path(&name);
        let source = Rc::new(Source {
            id: self.builder.file(&name),
            outline: library.is_none().then(|| Outline::read(&path, language)).flatten(),
            label: library.unwrap_or(&own).to_owned(),
        });
        self.sources.insert(file.into(), source.clone());
        source
    }

    /// `name` is `None` for the top level.
    pub fn function(&mut self, source: &Source, name: Option<&str>) -> FunctionId {
        let function = self.builder.function(&full_name(&source.label, name));
        self.builder.locate(function, None, Some(source.id));
        function
    }

    /// For time that no source accounts for.
    pub fn outside(&mut self, name: &str) -> Frame {
        Frame { function: self.builder.function(name), position: None, is_part: false }
    }

    /// The outermost frame comes first.
    pub fn add(&mut self, frames: &[Frame], samples: i64, nanoseconds: f64) {
        let mut stack: Vec<(FunctionId, Option<Position>)> = Vec::new();
        for frame in frames {
            stack.pop_if(|(caller, _)| frame.is_part && *caller == frame.function);
            stack.push((frame.function, frame.position));
        }
        self.builder.add_located_stack(&stack, &[samples, nanoseconds.round() as i64]);
    }

    pub fn finish(self) -> Profile {
        self.builder.finish()
    }
}
