//! What `cargo metadata` tells of which target uses which harness.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::Path;

use cargo_metadata::{Metadata, Node, Package, PackageId, Target as Unit};

pub fn folder(package: &Package) -> &Path {
    package.manifest_path.parent().unwrap_or(&package.manifest_path).as_std_path()
}

/// The metadata does not give a target's `harness` and `bench`. Both are on unless it says otherwise.
pub fn is_turned_off(package: &Package, unit: &Unit, key: &str) -> bool {
    let declared = || {
        let manifest: toml::Table =
            std::fs::read_to_string(&package.manifest_path).ok()?.parse().ok()?;
        let is_named = |table: &&toml::Value| {
            table.get("name").and_then(toml::Value::as_str) == Some(&unit.name)
        };
        let table = match unit.is_bench() || unit.is_bin() {
            true => manifest.get(&unit.kind[0].to_string())?.as_array()?.iter().find(is_named)?,
            false => manifest.get("lib")?,
        };
        table.get(key)?.as_bool()
    };
    declared() == Some(false)
}

fn node<'a>(metadata: &'a Metadata, id: &PackageId) -> Option<&'a Node> {
    metadata.resolve.as_ref()?.nodes.iter().find(|node| node.id == *id)
}

/// What a package reaches under any name, the nearest version of each.
pub fn dependencies<'a>(metadata: &'a Metadata, package: &'a Package) -> Vec<&'a Package> {
    let (mut queue, mut seen) = (VecDeque::from([&package.id]), BTreeSet::new());
    let mut found: BTreeMap<&str, &Package> = BTreeMap::new();
    while let Some(id) = queue.pop_front() {
        found.entry(&metadata[id].name).or_insert(&metadata[id]);
        let next = node(metadata, id).into_iter().flat_map(|node| &node.dependencies);
        queue.extend(next.filter(|id| seen.insert(*id)));
    }
    found.into_values().collect()
}

/// Each after its package's name, as a workspace takes them.
pub fn missing_features(metadata: &Metadata, package: &Package, unit: &Unit) -> Vec<String> {
    let is_on = |feature: &String| {
        node(metadata, &package.id)
            .is_some_and(|node| node.features.iter().any(|it| **it == *feature))
    };
    let named =
        |it: &String| if it.contains('/') { it.clone() } else { format!("{}/{it}", package.name) };
    unit.required_features.iter().filter(|feature| !is_on(feature)).map(named).collect()
}
