//! Imports run one way between the modules of each crate. Cargo sees to it between the crates.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// The text of a file, or of all files below a folder.
fn text(path: &Path) -> String {
    match path.read_dir() {
        Ok(entries) => entries.map(|entry| text(&entry.unwrap().path())).collect(),
        Err(_) => fs::read_to_string(path).unwrap(),
    }
}

/// The words that follow `crate::` in the code, leaving out comments.
fn imports(text: &str) -> BTreeSet<String> {
    let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
    let paths = code.flat_map(|line| line.split("crate::").skip(1));
    let named = paths.map(|path| {
        path.strip_prefix('{').unwrap_or_else(|| path.split([':', ';']).next().unwrap())
    });
    named
        .flat_map(|names| names.split(|letter: char| !letter.is_alphanumeric() && letter != '_'))
        .map(String::from)
        .collect()
}

#[test]
fn no_two_modules_of_a_crate_import_each_other_even_by_way_of_others() {
    for package in [
        ".",
        "common",
        "coordinator",
        "dataflow",
        "formats",
        "keys",
        "operators",
        "seen",
        "sketches",
        "storage",
        "worker",
    ] {
        let entries =
            Path::new(env!("CARGO_MANIFEST_DIR")).join(package).join("src").read_dir().unwrap();
        let paths = entries.map(|entry| entry.unwrap().path());
        let mut modules: BTreeMap<String, _> = paths
            .map(|path| (path.file_stem().unwrap().to_str().unwrap().into(), imports(&text(&path))))
            .collect();
        assert!(modules.len() > 3);
        // Take away, again and again, the modules that import none of the others. What stays is a cycle.
        while let Some((lowest, _)) = modules.iter().find(|(name, imports)| {
            imports.iter().all(|import| import == *name || !modules.contains_key(import))
        }) {
            modules.remove(&lowest.clone());
        }
        assert!(modules.is_empty(), "{package}: {modules:?}");
    }
}
