//! `[[suite]]`: benchmarks that a project has already written for some harness.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer};

use super::entry::BenchEntry;
use super::values::{Command, Name, RelativePath, Span, Thresholds};
use crate::diagnostic::{Diagnostic, Result, quoted};
use crate::model::{Catalogue, CommandLine, HarnessFacts};

/// One of the catalogue's harnesses. The default is its first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct HarnessName(pub HarnessFacts);

impl Default for HarnessName {
    fn default() -> Self {
        Self(Catalogue::get().harnesses.first().copied().unwrap_or_default())
    }
}

impl<'de> Deserialize<'de> for HarnessName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        let (text, known) = (String::deserialize(deserializer)?, &Catalogue::get().harnesses);
        let is_meant = |facts: &&HarnessFacts| {
            let mut names = [&facts.name].into_iter().chain(facts.aliases);
            names.any(|name| name.eq_ignore_ascii_case(text.trim()))
        };
        known.iter().find(is_meant).copied().map(Self).ok_or_else(|| {
            let names = quoted(known.iter().map(|facts| facts.name));
            serde::de::Error::custom(format!("unknown variant `{text}`, expected one of {names}"))
        })
    }
}

impl serde::Serialize for HarnessName {
    fn serialize<S: serde::Serializer>(
        &self,
        serializer: S,
    ) -> std::result::Result<S::Ok, S::Error> {
        serializer.serialize_str(self.0.name)
    }
}

impl JsonSchema for HarnessName {
    fn schema_name() -> Cow<'static, str> {
        "Harness".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let names: Vec<&str> = Catalogue::get().harnesses.iter().map(|facts| facts.name).collect();
        json_schema!({ "type": "string", "enum": names })
    }
}

/// The benchmarks of one harness in one folder.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema, serde::Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Suite {
    pub harness: HarnessName,
    /// Starts the name of each of its benchmarks.
    pub name: Option<Name>,
    /// Where it is built and run.
    pub folder: Option<RelativePath>,
    /// A Cargo.toml, in place of `folder`.
    pub manifest: Option<RelativePath>,
    /// Builds it, in its folder. For Cargo, this runs first.
    pub build: Option<Command>,
    /// Variables for its build.
    pub build_env: BTreeMap<String, String>,
    /// Cargo's profile. Default: bench.
    pub profile: Option<Name>,
    /// Cargo features to turn on.
    pub features: Vec<String>,
    pub all_features: bool,
    /// Default: true.
    pub default_features: Option<bool>,
    /// Cargo packages, or globs of them. Default: all in the folder.
    pub packages: Vec<String>,
    /// Where the benchmarks are: the harness's targets, executables, packages or files.
    pub targets: Vec<String>,
    /// More arguments for the harness.
    pub args: Vec<String>,
    /// Variables for its benchmarks.
    pub env: BTreeMap<String, String>,
    pub timeout: Option<Span>,
    pub thresholds: Thresholds,
}

impl Suite {
    /// Relative to the config file.
    pub fn folder(&self) -> PathBuf {
        let of_manifest = || self.manifest.as_ref()?.0.parent().map(Path::to_owned);
        self.folder.clone().map(|folder| folder.0).or_else(of_manifest).unwrap_or_default()
    }

    /// The first part of its benchmarks' names. Cargo's packages need none.
    pub fn prefix(&self) -> Option<String> {
        let folder = || Some(self.folder().file_name()?.to_string_lossy().into_owned());
        let default = || folder().or(Some(self.harness.0.name.into()));
        let own = self.name.clone().map(|name| name.0);
        if self.harness.0.has_packages { own } else { own.or_else(default) }
    }

    /// The same, for when another suite's folder has the same name.
    pub fn long_prefix(&self) -> Option<String> {
        let folder = Some(self.folder().to_string_lossy().into_owned());
        folder.filter(|folder| self.name.is_none() && !folder.is_empty()).or(self.prefix())
    }

    /// Whether two configs mean one suite by them, whatever their settings.
    pub fn is_same_as(&self, other: &Self) -> bool {
        (self.harness, &self.name, self.folder()) == (other.harness, &other.name, other.folder())
    }

    /// One of its benchmarks. `by_hand` is only shown: the harness knows how to run it.
    pub fn entry(&self, name: String, by_hand: String) -> BenchEntry {
        BenchEntry {
            env: self.env.clone(),
            timeout: self.timeout.clone(),
            thresholds: self.thresholds.clone(),
            ..BenchEntry::plain(name, Command(CommandLine::Shell(by_hand)))
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        let cargo_only = [
            ("manifest", self.manifest.is_some()),
            ("profile", self.profile.is_some()),
            ("features", !self.features.is_empty()),
            ("all_features", self.all_features),
            ("default_features", self.default_features.is_some()),
            ("packages", !self.packages.is_empty()),
        ];
        let (cause, help) = match cargo_only.into_iter().find(|(_, is_set)| *is_set) {
            Some((key, _)) if !self.harness.0.has_packages => {
                (format!("`{key}` is only for Cargo suites"), "remove it")
            }
            _ if self.folder.is_some() && self.manifest.is_some() => {
                ("a suite has both `folder` and `manifest`".into(), "keep one")
            }
            _ if self.manifest.as_ref().is_some_and(|path| !path.0.ends_with("Cargo.toml")) => {
                ("`manifest` must name a Cargo.toml".into(), "for a folder, use `folder`")
            }
            _ if self.targets.is_empty() => match self.harness.0.targets_help {
                Some(help) => (format!("a `{}` suite has no `targets`", self.harness.0.name), help),
                None => return Ok(()),
            },
            _ => return Ok(()),
        };
        Err(Diagnostic::new(cause).help(help))
    }
}
