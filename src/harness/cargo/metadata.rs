//! The part of `cargo metadata` that tells which bench target uses which harness.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::patch;

#[derive(Deserialize)]
pub struct Metadata {
    pub packages: Vec<Package>,
    pub workspace_members: Vec<String>,
    resolve: Resolve,
}

#[derive(Deserialize)]
pub struct Package {
    pub id: String,
    pub name: String,
    pub version: String,
    pub edition: String,
    /// `None` for a local one.
    pub source: Option<String>,
    manifest_path: PathBuf,
    targets: Vec<Unit>,
}

#[derive(Deserialize)]
pub struct Unit {
    pub name: String,
    kind: Vec<String>,
    pub src_path: PathBuf,
    #[serde(default, rename = "required-features")]
    required_features: Vec<String>,
}

#[derive(Deserialize)]
struct Resolve {
    nodes: Vec<Node>,
}

#[derive(Deserialize)]
struct Node {
    id: String,
    dependencies: Vec<String>,
    features: Vec<String>,
}

impl Package {
    pub fn folder(&self) -> &Path {
        self.manifest_path.parent().unwrap_or(&self.manifest_path)
    }

    fn of_kind<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Unit> {
        self.targets.iter().filter(move |unit| unit.kind.iter().any(|each| each == kind))
    }

    pub fn library(&self) -> Option<&Unit> {
        self.of_kind("lib").next()
    }

    pub fn benches(&self) -> impl Iterator<Item = &Unit> {
        self.of_kind("bench")
    }

    /// Whether a bench target has `harness = false`, which the metadata does not say.
    pub fn has_own_main(&self, unit: &Unit) -> bool {
        let declared = || {
            let text = std::fs::read_to_string(&self.manifest_path).ok()?;
            let manifest: toml::Table = text.trim_start_matches('\u{feff}').parse().ok()?;
            let mut tables = manifest.get("bench")?.as_array()?.iter();
            tables
                .find(|table| table.get("name").and_then(toml::Value::as_str) == Some(&unit.name))?
                .get("harness")?
                .as_bool()
        };
        declared() == Some(false)
    }
}

impl Metadata {
    fn node(&self, id: &str) -> Option<&Node> {
        self.resolve.nodes.iter().find(|node| node.id == id)
    }

    /// The harnesses that a package reaches under any name, the nearest version of each.
    pub fn harnesses_of(&self, package: &Package) -> Vec<&Package> {
        let by_id: BTreeMap<&str, &Package> =
            self.packages.iter().map(|each| (each.id.as_str(), each)).collect();
        let (mut queue, mut seen) = (VecDeque::from([package.id.as_str()]), BTreeSet::new());
        let mut found: BTreeMap<&str, &Package> = BTreeMap::new();
        while let Some(id) = queue.pop_front() {
            if let Some(harness) = by_id.get(id).filter(|each| patch::is_harness(&each.name)) {
                found.entry(&harness.name).or_insert(harness);
            }
            let next = self.node(id).into_iter().flat_map(|node| &node.dependencies);
            queue.extend(next.map(String::as_str).filter(|id| seen.insert(*id)));
        }
        found.into_values().collect()
    }

    pub fn missing_features<'a>(&self, package: &Package, unit: &'a Unit) -> Vec<&'a String> {
        let is_on = |feature: &String| {
            self.node(&package.id).is_some_and(|node| node.features.contains(feature))
        };
        // A dependency's feature is left for Cargo to judge.
        unit.required_features
            .iter()
            .filter(|feature| !feature.contains('/') && !is_on(feature))
            .collect()
    }
}
