//! The layout of `src/`, as `docs/architecture.md` describes it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use claude_state::agent;
use syn::visit::Visit;
use syn::{Item, UseTree};

/// From the top. A folder uses only those after it.
const LAYERS: [&str; 14] = [
    "cmd", "watcher", "relay", "ui", "away", "ping", "sessions", "hosts", "mail", "agent", "setup",
    "tmux", "sys", "core",
];

/// The names in a path, from the crate's root.
type Names = Vec<String>;

#[derive(Default)]
struct File {
    /// Without its unit tests and its comments.
    code: String,
    /// What each name that a `use` brings in stands for, as written.
    imports: BTreeMap<String, Names>,
    /// Every path in it, as written.
    paths: Vec<Names>,
}

impl File {
    fn import(&mut self, mut path: Names, tree: &UseTree) {
        let (name, alias) = match tree {
            UseTree::Path(next) => {
                return self.import([path, vec![next.ident.to_string()]].concat(), &next.tree);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.import(path.clone(), tree));
            }
            UseTree::Glob(_) => return self.paths.push(path),
            UseTree::Name(name) => (&name.ident, None),
            UseTree::Rename(rename) => (&rename.ident, Some(rename.rename.to_string())),
        };
        path.extend((name != "self").then(|| name.to_string()));
        self.imports.insert(alias.unwrap_or(path.last().unwrap().clone()), path.clone());
        // A folder's name alone is no use of its `mod.rs`.
        self.paths.extend((name != "self").then_some(path));
    }
}

impl Visit<'_> for File {
    fn visit_item(&mut self, item: &Item) {
        match item {
            Item::Use(item) => self.import(Names::new(), &item.tree),
            _ => syn::visit::visit_item(self, item),
        }
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        self.paths.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        syn::visit::visit_path(self, path);
    }
}

fn read(folder: &Path, module: &Names, files: &mut BTreeMap<Names, File>) {
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let stem = path.file_stem().unwrap().to_str().unwrap();
        let stem = if stem == "linux" { "os" } else { stem };
        let name = [module.clone(), Vec::from_iter((stem != "mod").then(|| stem.into()))].concat();
        if path.is_dir() {
            read(&path, &name, files);
        } else if !module.is_empty() && path.extension().is_some_and(|kind| kind == "rs") {
            let text = std::fs::read_to_string(&path).unwrap();
            let text = text.split("\n#[cfg(test)]\nmod tests").next().unwrap();
            let code = text
                .lines()
                .filter(|line| !line.trim().starts_with("//"))
                .collect::<Vec<_>>()
                .join("\n");
            let file = files.entry(name).or_insert(File { code, ..File::default() });
            file.visit_file(&syn::parse_file(text).unwrap());
        }
    }
}

fn sources() -> BTreeMap<Names, File> {
    let mut files = BTreeMap::new();
    read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &Names::new(), &mut files);
    files
}

/// The file that defines what `path` names in the file `from`, through any re-exports.
fn resolve(files: &BTreeMap<Names, File>, from: &[String], path: &[String]) -> Names {
    let Some((first, rest)) = path.split_first() else { return from.into() };
    let child = [from, std::slice::from_ref(first)].concat();
    match files.get(from).and_then(|file| file.imports.get(first)) {
        _ if first == "crate" => resolve(files, &[], rest),
        _ if first == "super" => resolve(files, &from[..from.len() - 1], rest),
        _ if files.contains_key(&child) => resolve(files, &child, rest),
        Some(import) if import[0] != *first => resolve(files, from, &[import, rest].concat()),
        _ => from.into(),
    }
}

fn uses(files: &BTreeMap<Names, File>) -> BTreeMap<&Names, BTreeSet<Names>> {
    let of = |name: &Names, file: &File| {
        let used = file.paths.iter().map(|path| resolve(files, name, path));
        used.filter(|used| used != name && !used.is_empty()).collect()
    };
    files.iter().map(|(name, file)| (name, of(name, file))).collect()
}

#[test]
fn no_import_runs_up_the_layers() {
    let depth = |name: &Names| {
        LAYERS.iter().position(|layer| *layer == name[0]).expect("a folder is no layer")
    };
    let files = sources();
    for (name, used) in uses(&files) {
        let above: Vec<_> = used.iter().filter(|used| depth(used) < depth(name)).collect();
        assert!(above.is_empty(), "{name:?} uses {above:?}");
    }
}

#[test]
fn no_files_use_each_other_in_a_circle() {
    let files = sources();
    let mut left = uses(&files);
    assert!(left.values().flatten().count() > files.len(), "the imports were not understood");
    // Takes away each file that uses none of the rest, or that none of the rest uses.
    while let Some(&end) = left.keys().find(|name| {
        left[**name].iter().all(|used| !left.contains_key(used))
            || left.values().all(|used| !used.contains(**name))
    }) {
        left.remove(end);
    }
    let circles = left.iter().map(|(name, used)| {
        (name, used.iter().filter(|used| left.contains_key(used)).collect::<Vec<_>>())
    });
    assert!(
        left.is_empty(),
        "{}",
        circles.map(|circle| format!("{circle:?}\n")).collect::<String>()
    );
}

#[test]
fn tmux_has_one_door_and_only_their_folder_names_the_agents() {
    let own_names = regex_lite::Regex::new("(?i)claude[-_]state|@claude_").unwrap();
    for (name, file) in sources() {
        assert!(
            name[0] == "tmux" || !file.code.contains("tmux_interface"),
            "{name:?} goes past tmux/"
        );
        let code = own_names.replace_all(&file.code, "");
        for agent in
            agent::ALL.iter().map(|agent| agent.about().name).filter(|_| name[0] != "agent")
        {
            // A cursor is also a place in a text or in an inbox.
            let names = [
                format!("\"{agent}\""),
                agent[..1].to_uppercase() + &agent[1..],
                agent.to_uppercase(),
                format!("{agent}::"),
            ];
            // `Pi` is also in `Ping`, and `PI` in `API`.
            let is_whole = |word: &String| {
                let goes_on = if *word == agent.to_uppercase() {
                    char::is_uppercase
                } else {
                    char::is_lowercase
                };
                let is_word = word.chars().all(char::is_alphabetic);
                let is_part = |at: usize| {
                    code[..at].ends_with(char::is_uppercase)
                        || code[at + word.len()..].starts_with(goes_on)
                };
                code.match_indices(word).any(|(at, _)| !(is_word && is_part(at)))
            };
            assert!(!names.iter().any(is_whole), "{name:?} names {agent}");
        }
    }
}
