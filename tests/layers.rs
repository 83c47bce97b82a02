//! Imports point one way, as docs/architecture.md draws them.

use std::collections::HashMap;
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

fn layer(module: &str) -> usize {
    LAYERS.iter().position(|layer| layer.contains(&module)).unwrap_or_else(|| panic!("{module} is in no layer"))
}

/// The text of a file without its comments, whose links may point anywhere.
fn code(path: &Path) -> String {
    fs::read_to_string(path).unwrap().lines().filter(|line| !line.trim_start().starts_with("//")).collect()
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
