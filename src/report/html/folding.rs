//! A call tree as the project sees it, without the frames of the runtime and the harness.

use std::collections::BTreeMap;

use crate::model::TreeNode;

/// Stands for all that runs before, after or beside the project's code.
const RUNTIME: &str = "(runtime)";
const DEEPEST: usize = 200;

/// Keeps the project's own frames, and the first frame of each call that leaves them for good.
/// `None` if the tree does not say which are its own.
pub fn folded(nodes: &[TreeNode]) -> Option<Vec<TreeNode>> {
    nodes.iter().find(|node| node.is_own)?;
    let mut root = Branch::default();
    root.add(nodes, 0, true);
    let mut folded = Vec::new();
    root.flatten(0, &mut folded);
    Some(folded)
}

#[derive(Default)]
struct Branch<'a> {
    node: TreeNode,
    children: BTreeMap<&'a str, Branch<'a>>,
}

impl<'a> Branch<'a> {
    fn add(&mut self, mut nodes: &'a [TreeNode], depth: usize, is_root: bool) {
        while depth < DEEPEST
            && let Some((node, rest)) = nodes.split_first()
        {
            let below;
            (below, nodes) =
                rest.split_at(rest.iter().take_while(|it| it.depth > node.depth).count());
            if !node.is_own && below.iter().any(|it| it.is_own) {
                self.add(below, depth + 1, is_root);
                continue;
            }
            let name = if is_root && !node.is_own { RUNTIME } else { &node.name };
            let child = self.children.entry(name).or_default();
            let (base, head) = (child.node.base + node.base, child.node.head + node.head);
            child.node = TreeNode { name: name.into(), base, head, ..*node };
            if node.is_own {
                child.add(below, depth + 1, false);
            }
        }
    }

    fn flatten(self, depth: u32, nodes: &mut Vec<TreeNode>) {
        let mut children: Vec<Self> = self.children.into_values().collect();
        children.sort_by(|a, b| b.node.head.total_cmp(&a.node.head));
        for child in children {
            nodes.push(TreeNode { depth, ..child.node.clone() });
            child.flatten(depth + 1, nodes);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_starts_at_the_project_and_stops_at_each_library() {
        let tree = [
            ("_start", 0, 9.0),
            ("Main", 1, 8.0),
            ("qsort", 2, 4.0),
            ("Compare", 3, 3.0),
            ("malloc", 2, 2.0),
            ("_int_malloc", 3, 1.0),
            ("Compare", 2, 1.0),
            ("exit", 1, 1.0),
            ("_dl_start", 0, 2.0),
        ];
        let nodes = tree.map(|(name, depth, head)| {
            let is_own = name.starts_with(char::is_uppercase);
            TreeNode { name: name.into(), depth, head, is_own, base: 0.0 }
        });
        let folded = folded(&nodes).unwrap();
        assert_eq!(
            Vec::from_iter(folded.iter().map(|it| (&*it.name, it.depth, it.head))),
            [("Main", 0, 8.0), ("Compare", 1, 4.0), ("malloc", 1, 2.0), (RUNTIME, 0, 3.0)]
        );
    }
}
