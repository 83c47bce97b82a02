//! Imports point one way, as docs/architecture.md draws them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

/// A module of the crate may use itself and those on earlier lines.
const LAYERS: [&[&str]; 11] = [
    &["codecs", "counts", "urls"],
    &["error", "terminal"],
    &["cache", "limits", "threads"],
    &["objects", "types"],
    &["vector"],
    &["chunk"],
    &["frame", "tensor"],
    &["store"],
    &["interop"],
    &["bench"],
    &["cli"],
];

/// The parts of a module whose types hold one another, and so count as one: a list's type has a field, a column keeps
/// its rollups, and a handle keeps the transactions that wait for their commit.
const KNOTS: [(&str, &[&str]); 3] = [
    ("types", &["dtype", "schema"]),
    ("frame", &["column", "rollups"]),
    ("store", &["handle", "compact", "turns", "write"]),
];

fn layer(module: &str) -> usize {
    LAYERS.iter().position(|layer| layer.contains(&module)).unwrap_or_else(|| panic!("{module} is in no layer"))
}

/// The text of a file without its comments, whose links may point anywhere, and without what it only passes on.
fn code(path: &Path) -> String {
    let is_code = |line: &&str| !line.trim_start().starts_with("//") && !line.starts_with("pub use super::");
    fs::read_to_string(path).unwrap().lines().filter(is_code).collect()
}

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.extension().is_some_and(|extension| extension == "rs").then(|| path.to_owned())),
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The names that the paths which start with `prefix` take from there: `A` and `b` of `prefix::{A, b::C}`.
fn taken<'a>(code: &'a str, prefix: &str) -> Vec<&'a str> {
    let names = |rest: &'a str| match rest.strip_prefix('{') {
        Some(list) => list.split('}').next().unwrap().split(',').filter_map(|path| words(path).next()).collect(),
        None => Vec::from_iter(words(rest).next()),
    };
    code.split(prefix).skip(1).flat_map(names).collect()
}

#[test]
fn no_module_uses_a_later_one() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let root = code(&src.join("lib.rs"));
    let mut homes = HashMap::new();
    for module in LAYERS.concat() {
        homes.insert(module, module);
        homes.extend(taken(&root, &format!("{module}::")).into_iter().map(|name| (name, module)));
    }

    let (mut seen, mut wrong) = (0, Vec::new());
    for file in sources(&src) {
        let inside = file.strip_prefix(&src).unwrap().with_extension("");
        let module = inside.iter().next().unwrap().to_str().unwrap();
        if ["lib", "main"].contains(&module) {
            continue;
        }
        let code = code(&file);
        let depth = inside.iter().filter(|part| *part != "mod").count();
        // A module's inline tests are one level deeper, so there `super` stays inside it.
        let outside_tests = code.split("#[cfg(test)]").next().unwrap();
        for name in [taken(&code, "crate::"), taken(outside_tests, &"super::".repeat(depth))].concat() {
            // The rest are other crates' names, which the root passes on.
            let Some(&home) = homes.get(name) else { continue };
            seen += 1;
            if home != module && layer(home) >= layer(module) {
                wrong.push(format!("{} uses {name} of {home}", inside.display()));
            }
        }
    }
    assert!(seen > 500, "only {seen} imports were found");
    assert_eq!(wrong, [""; 0]);
}

/// For each file or folder of a module, the others that it uses.
fn uses_inside(module: &str) -> BTreeMap<String, BTreeSet<String>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(module);
    let (root, mut homes) = (code(&folder.join("mod.rs")), HashMap::new());
    for part in taken(&root, "mod ") {
        let knot = KNOTS.iter().find(|(owner, parts)| *owner == module && parts.contains(&part));
        let home = knot.map_or(part, |(_, parts)| parts[0]);
        let names = [vec![part], taken(&root, &format!("use {part}::")), taken(&root, &format!("use self::{part}::"))];
        homes.extend(names.concat().into_iter().map(|name| (name, home)));
    }

    let mut uses = BTreeMap::<String, BTreeSet<String>>::new();
    for file in sources(&folder) {
        let inside = file.strip_prefix(&folder).unwrap().with_extension("");
        let Some(&user) = homes.get(inside.iter().next().unwrap().to_str().unwrap()) else { continue };
        let (code, depth) = (code(&file), inside.iter().filter(|part| *part != "mod").count());
        let code = code.split("#[cfg(test)]").next().unwrap();
        // A name in lower case after `crate::` is another module.
        let types = taken(code, "crate::").into_iter().filter(|name| name.starts_with(char::is_uppercase));
        let names = [taken(code, &format!("crate::{module}::")), taken(code, &"super::".repeat(depth))].concat();
        let used = types.chain(names).filter_map(|name| homes.get(name)).filter(|home| **home != user);
        uses.entry(user.to_owned()).or_default().extend(used.map(|home| home.to_string()));
    }
    uses
}

#[test]
fn the_parts_of_a_module_form_no_circle() {
    for module in ["objects", "types", "vector", "chunk", "frame", "tensor", "store", "interop", "bench", "cli"] {
        let mut uses = uses_inside(module);
        assert!(uses.values().any(|used| !used.is_empty()), "no imports were found in {module}");
        let is_lowest =
            |used: &BTreeSet<String>, left: &BTreeMap<_, _>| !used.iter().any(|part| left.contains_key(part));
        while let Some(lowest) = uses.iter().find(|(_, used)| is_lowest(used, &uses)).map(|(part, _)| part.clone()) {
            uses.remove(&lowest);
        }
        assert!(uses.is_empty(), "there is a circle among these parts of {module}: {uses:?}");
    }
}
