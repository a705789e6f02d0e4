//! Imports point one way, between folders and between files, in the crate and in the Python binding. The C
//! interface reaches the core only through the safe API, as the compiler makes the binding do.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use syn::visit::{self, Visit};

/// A module's path from the crate's root.
type Module = Vec<String>;
type Graph = BTreeMap<Module, BTreeSet<Module>>;

/// The paths that one file mentions, from the crate's root.
struct Mentions {
    within: Module,
    paths: Vec<Module>,
}

impl Mentions {
    fn note(&mut self, path: Module) {
        let mut whole = self.within.clone();
        for part in path {
            match &*part {
                "crate" => whole.clear(),
                "super" => _ = whole.pop(),
                "self" => {}
                _ => whole.push(part),
            }
        }
        self.paths.push(whole);
    }

    fn note_tree(&mut self, before: &[String], tree: &syn::UseTree) {
        let with = |name: &syn::Ident| [before, &[name.to_string()]].concat();
        match tree {
            syn::UseTree::Path(path) => self.note_tree(&with(&path.ident), &path.tree),
            syn::UseTree::Group(group) => group.items.iter().for_each(|tree| self.note_tree(before, tree)),
            syn::UseTree::Name(name) => self.note(with(&name.ident)),
            syn::UseTree::Rename(rename) => self.note(with(&rename.ident)),
            syn::UseTree::Glob(_) => self.note(before.to_vec()),
        }
    }
}

impl Visit<'_> for Mentions {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.note_tree(&[], &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.note(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        self.within.push(item.ident.to_string());
        visit::visit_item_mod(self, item);
        self.within.pop();
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}

fn read_files(path: &Path, module: Module, files: &mut BTreeMap<Module, String>) {
    for entry in std::fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()) {
        let stem = entry.file_stem().unwrap().to_str().unwrap();
        let inner =
            if ["mod", "lib"].contains(&stem) { module.clone() } else { [&module[..], &[stem.into()]].concat() };
        if entry.is_dir() {
            read_files(&entry, inner, files);
        } else if entry.extension().is_some_and(|extension| extension == "rs") {
            files.insert(inner, std::fs::read_to_string(entry).unwrap());
        }
    }
}

/// An import joins the two files, and also the two folders or files at which their paths part.
fn imports(files: &BTreeMap<Module, String>) -> [Graph; 2] {
    let [mut by_file, mut by_folder] = [Graph::new(), Graph::new()];
    for (module, text) in files {
        let mut mentions = Mentions { within: module.clone(), paths: Vec::new() };
        mentions.visit_file(&syn::parse_file(text).unwrap());
        for path in mentions.paths {
            let file = (0..=path.len()).rev().map(|length| &path[..length]).find(|start| files.contains_key(*start));
            let Some(file) = file.filter(|file| file != module) else { continue };
            // The crate's root passes on the names of the API.
            let api = ["api".to_owned()];
            let file = if file.is_empty() && files.contains_key(&api[..]) { &api } else { file };
            by_file.entry(module.clone()).or_default().insert(file.to_vec());
            if let Some(fork) = module.iter().zip(file).position(|(here, there)| here != there) {
                by_folder.entry(module[..=fork].to_vec()).or_default().insert(file[..=fork].to_vec());
            }
        }
    }
    [by_file, by_folder]
}

/// What is left once all that depends on nothing left has been taken away.
fn in_cycles(mut graph: Graph) -> Vec<String> {
    while let Some(free) = graph.iter().find(|(_, used)| !used.iter().any(|module| graph.contains_key(module))) {
        graph.remove(&free.0.clone());
    }
    graph.keys().map(|module| module.join("::")).collect()
}

fn sources(folder: &str) -> BTreeMap<Module, String> {
    let mut files = BTreeMap::new();
    read_files(&Path::new(env!("CARGO_MANIFEST_DIR")).join(folder), Vec::new(), &mut files);
    files
}

#[test]
fn no_imports_form_a_cycle() {
    for folder in ["src", "python/src"] {
        assert_eq!(imports(&sources(folder)).map(in_cycles), [[""; 0]; 2], "in {folder}");
    }
}

/// The modules of the crate that `ffi` names.
fn used_by_ffi(files: &BTreeMap<Module, String>) -> Vec<String> {
    let [_, by_folder] = imports(files);
    by_folder[&vec!["ffi".to_owned()]].iter().map(|module| module.join("::")).collect()
}

#[test]
fn the_c_interface_uses_only_the_api_and_its_errors() {
    let mut files = sources("src");
    assert_eq!(used_by_ffi(&files), ["api", "error"]);
    files.get_mut(&vec!["ffi".into(), "rows".into()]).unwrap().push_str("use crate::ops::rows::gather;");
    assert_eq!(used_by_ffi(&files), ["api", "error", "ops"]);
}

#[test]
fn a_planted_cycle_is_found() {
    let with = |folder: &str, file: &str, line: &str| {
        let mut files = sources("src");
        files.get_mut(&vec![folder.into(), file.into()]).unwrap().push_str(line);
        imports(&files).map(|graph| !in_cycles(graph).is_empty())
    };
    assert_eq!(with("layout", "space", "use super::grid::Cut;"), [true, true]);
    assert_eq!(with("array", "overlap", "fn f(_: crate::layout::tuning::Tuning) {}"), [false, true]);
}
