//! Imports run one way between the files of each crate. Cargo sees to that between the crates.
//!
//! A file imports another file if its code names something that the other file defines, directly or through
//! re-exports. `mod x;` and `pub use` are not imports, and tests do not count.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// The words of a path such as `crate::scan::Scan`. A module's own path starts below the crate.
type Words = Vec<String>;

/// The files of one crate, by their modules.
type Crate = BTreeMap<Words, Source>;

/// What one file names.
#[derive(Default)]
struct Source {
    /// The path behind each name that a `use` or `pub use` brings in.
    aliases: BTreeMap<String, Words>,
    /// Every path in the code, and in each `use` that is not a re-export.
    paths: Vec<Words>,
}

impl Source {
    fn parse(text: &str) -> Self {
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let mut lines = code.lines().map(without_strings_or_comments);
        let mut source = Self::default();
        while let Some(mut line) = lines.next() {
            let visibility = line.split_once("use ").map(|(start, _)| start.trim().to_owned());
            let Some(visibility) = visibility.filter(|it| is_visibility(it)) else {
                source.paths.extend(line.split(|it| !is_in_word(it) && it != ':').map(words));
                continue;
            };
            while !line.contains(';') {
                line += &lines.next().unwrap();
            }
            for leaf in use_leaves(line.split_once("use ").unwrap().1) {
                let (path, alias) = leaf.split_once(" as ").unwrap_or((&leaf, &leaf));
                source.aliases.insert(words(alias).pop().unwrap(), words(path));
                source.paths.extend(visibility.is_empty().then(|| words(path)));
            }
        }
        source
    }
}

fn without_strings_or_comments(line: &str) -> String {
    let code: String = line.split('"').step_by(2).collect();
    code.split("//").next().unwrap().into()
}

fn is_visibility(text: &str) -> bool {
    ["", "pub", "pub(crate)", "pub(super)"].contains(&text)
}

fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// The words of a path. `self` adds nothing to a path, and is left out.
fn words(path: &str) -> Words {
    let words = path.split(|letter| !is_in_word(letter));
    words.filter(|word| !["", "self"].contains(word)).map(String::from).collect()
}

/// Expands `a::{b, c::{d, e}};` to `a::b`, `a::c::d` and `a::c::e`.
fn use_leaves(tree: &str) -> Vec<String> {
    let (mut prefixes, mut leaves) = (Vec::new(), Vec::new());
    for piece in tree.split_inclusive(['{', '}', ',', ';']) {
        if piece.ends_with('{') {
            prefixes.push(piece);
        } else if piece.contains(is_in_word) {
            leaves.push(prefixes.concat() + piece);
        }
        if piece.ends_with('}') {
            prefixes.pop();
        }
    }
    leaves
}

/// The module that defines the item which `path` names in `module`, if that item belongs to the crate.
fn definer(files: &Crate, mut module: Words, path: &[String]) -> Option<Words> {
    for (index, word) in path.iter().enumerate() {
        let child = [&module[..], std::slice::from_ref(word)].concat();
        if word == "crate" {
            module.clear();
        } else if word == "super" {
            module.pop();
        } else if files.contains_key(&child) {
            module = child;
        } else if let Some(target) = files[&module].aliases.get(word).filter(|it| it[0] != *word) {
            return definer(files, module, &[target, &path[index + 1..]].concat());
        } else {
            return (index > 0).then_some(module);
        }
    }
    None
}

/// The modules that are part of an import circle.
fn modules_in_circles(files: &Crate) -> Vec<String> {
    let imports_of = |module: &Words| -> BTreeSet<Words> {
        let paths = files[module].paths.iter();
        let imports = paths.filter_map(|path| definer(files, module.clone(), path));
        imports.filter(|import| import != module).collect()
    };
    let imports: BTreeMap<_, _> = files.keys().map(|module| (module, imports_of(module))).collect();
    let reaches_itself = |start: &&Words| {
        let (mut reached, mut pending) = (BTreeSet::new(), vec![*start]);
        while let Some(module) = pending.pop() {
            pending.extend(imports[module].iter().filter(|&import| reached.insert(import)));
        }
        reached.contains(start)
    };
    files.keys().filter(reaches_itself).map(|module| module.join("::")).collect()
}

/// Adds the files in and below `folder`, which belongs to `module`.
fn read_folder(folder: &Path, module: &[String], files: &mut Crate) {
    for entry in folder.read_dir().unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        let own = [module, &words(if ["lib", "mod"].contains(&name) { "" } else { name })].concat();
        if path.is_file() {
            files.insert(own, Source::parse(&fs::read_to_string(&path).unwrap()));
        } else if name != "tests" {
            read_folder(&path, &own, files);
        }
    }
}

#[test]
fn no_two_files_of_a_crate_import_each_other_even_by_way_of_others() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let folders = root.read_dir().unwrap().map(|entry| entry.unwrap().path()).chain([root.into()]);
    let mut circles = BTreeMap::new();
    for folder in folders.filter(|folder| folder.join("src/lib.rs").is_file()) {
        let mut files = Crate::new();
        read_folder(&folder.join("src"), &[], &mut files);
        circles.insert(folder, modules_in_circles(&files));
    }
    assert!(circles.len() > 10, "some crates were not found");
    circles.retain(|_, modules| !modules.is_empty());
    assert!(circles.is_empty(), "these modules are in import circles: {circles:#?}");
}

#[test]
fn a_circle_is_found_through_any_kind_of_path_but_not_through_comments_or_tests() {
    for (inner, circle) in [
        ("use crate::first::First;", &["first", "folder::inner"][..]),
        ("use crate::{\n    Renamed,\n};", &["first", "folder::inner"]),
        ("fn f() { super::super::first::f() }", &["first", "folder::inner"]),
        ("use crate::first::{self};\nconst A: u8 = first::A;", &["first", "folder::inner"]),
        ("use super::Folder;", &["folder", "folder::inner"]),
        ("pub use crate::first::First;", &[]),
        ("// crate::first::First\nconst A: &str = \"crate::first::First\";", &[]),
        ("#[cfg(test)]\nmod tests {\n    use crate::first::First;\n}", &[]),
    ] {
        let files = [
            ("", "mod first;\nmod folder;\npub use first::First as Renamed;"),
            ("first", "use crate::folder::Inner;"),
            ("folder", "mod inner;\npub use self::inner::Inner;\nstruct Folder(Inner);"),
            ("folder::inner", inner),
        ];
        let files = files.map(|(module, text)| (words(module), Source::parse(text))).into();
        assert_eq!(modules_in_circles(&files), circle, "{inner}");
    }
}
