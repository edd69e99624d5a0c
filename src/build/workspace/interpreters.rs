//! Tells each interpreted language where the sides are.

use std::path::PathBuf;

use super::{Workspace, slot};
use crate::diagnostic::Result;
use crate::lang::{Folders, Interpreter, LANGUAGES};
use crate::model::{Side, Sides};

impl Workspace {
    pub(super) fn interpreters(&self) -> &[&'static Interpreter] {
        let extensions = || self.checkouts.head.files.keys().filter_map(|path| path.extension());
        let all = LANGUAGES.iter().flat_map(|language| &language.interpreter);
        let used = all.filter(|it| extensions().any(|extension| extension == it.extension));
        self.interpreters.get_or_init(|| used.collect())
    }

    pub fn folders(&self) -> Folders<'_> {
        Folders {
            users: &self.repository.root,
            live: self.live_root(),
            sides: Sides::from_fn(|side| self.root_of(side)),
            project: &self.project,
            modules: self.python_modules(),
            home: self.slot.live().join(slot::HOME),
        }
    }

    pub fn python_modules(&self) -> PathBuf {
        self.slot.keeping("python")
    }

    pub fn set_up_interpreters(&self, side: Side) -> Result<()> {
        self.interpreters().iter().try_for_each(|it| (it.set_up)(&self.folders(), side))
    }
}
