//! Which source files name items that other files define. Tests are left out.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// A path's segments, such as `["crate", "model", "Plan"]`.
type Name = Vec<String>;

#[derive(Default)]
struct Module {
    file: PathBuf,
    /// What each `use` brings into scope, by the name that it has there.
    scope: BTreeMap<String, Name>,
    /// The children whose items are all exported again.
    globs: Vec<Name>,
    /// Its own items, and whether each is public.
    defined: BTreeMap<String, bool>,
    /// Every path outside `mod` and `pub use` lines.
    mentions: Vec<Name>,
}

pub struct Imports(BTreeMap<Name, Module>);

impl Imports {
    /// Of the crate whose `lib.rs` is in `source`.
    pub fn read(source: &Path) -> Self {
        let mut imports = Self(BTreeMap::new());
        imports.add(source, vec!["crate".into()], "lib.rs".into());
        imports
    }

    /// The sets of files in which each one leads to every other.
    pub fn cycles(&self) -> BTreeSet<Vec<&Path>> {
        let edges: BTreeMap<&Name, BTreeSet<Name>> =
            self.0.keys().map(|name| (name, self.imported_by(name))).collect();
        let reach = |start: &Name| {
            let (mut seen, mut pending) = (BTreeSet::new(), Vec::from_iter(&edges[start]));
            while let Some(next) = pending.pop() {
                if seen.insert(next) {
                    pending.extend(&edges[next]);
                }
            }
            seen
        };
        let reached: BTreeMap<_, _> = self.0.keys().map(|name| (name, reach(name))).collect();
        let cycle_through = |name: &Name| -> Vec<&Path> {
            let leading_back = reached[name].iter().filter(|other| reached[**other].contains(name));
            leading_back.map(|other| self.0[*other].file.as_path()).collect()
        };
        self.0.keys().map(cycle_through).filter(|files| !files.is_empty()).collect()
    }

    fn imported_by(&self, module: &Name) -> BTreeSet<Name> {
        let homes = self.0[module].mentions.iter().filter_map(|path| self.home(module, path));
        homes.filter(|home| home != module).collect()
    }

    /// The module that defines the item which `module` calls `path`, if it is in this crate.
    fn home(&self, module: &Name, path: &[String]) -> Option<Name> {
        let ((first, rest), here) = (path.split_first()?, &self.0[module]);
        let child = [module, &path[..1]].concat();
        match first.as_str() {
            "crate" => self.home(&module[..1].to_vec(), rest),
            "super" => self.home(&module[..module.len() - 1].to_vec(), rest),
            "self" => self.home(module, rest),
            _ if !rest.is_empty() && self.0.contains_key(&child) => self.home(&child, rest),
            _ if here.defined.contains_key(first) => Some(module.clone()),
            _ => match here.scope.get(first) {
                // As in `use duct::duct`.
                Some(full) if full[0] == *first && !self.0.contains_key(&child) => None,
                Some(full) => self.home(module, &[full, rest].concat()),
                None => here.globs.iter().map(|glob| [&module[..], glob].concat()).find(|child| {
                    self.0.get(child).is_some_and(|child| child.defined.get(first) == Some(&true))
                }),
            },
        }
    }

    fn add(&mut self, source: &Path, name: Name, file: PathBuf) {
        let tokens: TokenStream =
            std::fs::read_to_string(source.join(&file)).unwrap().parse().unwrap();
        let tokens = Vec::from_iter(tokens);
        let mut module = Module { file, ..Module::default() };
        for item in tokens.split_inclusive(ends_item).filter(|item| !is_for_tests(item)) {
            let words: Vec<String> = item.iter().filter_map(word).collect();
            let keyword = words.iter().position(|word| KEYWORDS.contains(&word.as_str()));
            match keyword.map(|at| (words[at].as_str(), &words[at + 1..])) {
                Some(("mod", [child])) if is(&item[item.len() - 1], ';') => {
                    let child = [&name[..], std::slice::from_ref(child)].concat();
                    let place = PathBuf::from_iter(&child[1..]);
                    let is_folder = source.join(&place).join("mod.rs").exists();
                    let file =
                        if is_folder { place.join("mod.rs") } else { place.with_extension("rs") };
                    self.add(source, child, file);
                }
                Some(("use", _)) => module.import(item, words[0] == "pub"),
                other => {
                    let named = other.filter(|(keyword, _)| *keyword != "impl");
                    let mut after = named.into_iter().flat_map(|(_, after)| after);
                    let defined = after.find(|word| *word != "fn");
                    module.defined.extend(defined.map(|name| (name.clone(), words[0] == "pub")));
                    module.mentions.extend(paths(item, &[]));
                }
            }
        }
        self.0.insert(name, module);
    }
}

impl Module {
    fn import(&mut self, item: &[TokenTree], is_public: bool) {
        let tree = item.split(|token| word(token).is_some_and(|word| word == "use")).next_back();
        let mut found = paths(tree.unwrap(), &[]).into_iter().peekable();
        while let Some(mut path) = found.next() {
            path.pop_if(|last| last == "self");
            if path.pop_if(|last| last == "*").is_some() {
                self.globs.push(path);
                continue;
            }
            let alias =
                found.next_if(|next| next.ends_with(&["as".into()])).and_then(|_| found.next());
            self.scope
                .insert(alias.as_ref().unwrap_or(&path).last().unwrap().clone(), path.clone());
            self.mentions.extend((!is_public).then_some(path));
        }
    }
}

const KEYWORDS: [&str; 10] =
    ["mod", "use", "impl", "fn", "struct", "enum", "trait", "type", "const", "static"];

fn word(token: &TokenTree) -> Option<String> {
    matches!(token, TokenTree::Ident(_)).then(|| token.to_string())
}

fn is(token: &TokenTree, mark: char) -> bool {
    matches!(token, TokenTree::Punct(found) if found.as_char() == mark)
}

fn ends_item(token: &TokenTree) -> bool {
    is(token, ';')
        || matches!(token, TokenTree::Group(body) if body.delimiter() == Delimiter::Brace)
}

fn is_for_tests(item: &[TokenTree]) -> bool {
    let mut attributes = item.iter().take_while(|token| word(token).is_none());
    attributes.any(|token| token.to_string().replace(' ', "") == "[cfg(test)]")
}

/// Every path in `tokens`, macros included. `a::{b, c}` gives two. Fields and methods give none.
fn paths(mut tokens: &[TokenTree], prefix: &[String]) -> Vec<Name> {
    let (mut found, mut path) = (Vec::new(), prefix.to_vec());
    while let [token, rest @ ..] = tokens {
        tokens = rest;
        match (token, rest) {
            (_, [colon, other, rest @ ..])
                if word(token).is_some() && is(colon, ':') && is(other, ':') =>
            {
                path.push(token.to_string());
                tokens = rest;
                continue;
            }
            (_, [member, rest @ ..])
                if is(token, '.') && (is(member, '.') || word(member).is_some()) =>
            {
                tokens = rest
            }
            (TokenTree::Group(group), _) => {
                found.extend(paths(&Vec::from_iter(group.stream()), &path))
            }
            _ if word(token).is_some() || is(token, '*') => {
                found.push([path, vec![token.to_string()]].concat())
            }
            _ => {}
        }
        path = prefix.to_vec();
    }
    found
}
