//! One CSV file as many map tasks.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::{output, started_by};
use crate::sandbox::Sandbox;

/// A table whose cells are drawn from `cells`.
fn table(cells: &[&str], rows: usize, seed: u64) -> String {
    let random = &mut StdRng::seed_from_u64(seed);
    let mut row = |_| {
        let (id, cell) = (random.random_range(0..rows / 2), random.random_range(0..cells.len()));
        format!("{id},{}\n", cells[cell])
    };
    "\u{feff}An export\nid,text\n".to_owned() + &String::from_iter((0..rows).map(&mut row))
}

/// Runs a job over `in` as a staged one, checks it against one that is not, and gives its number of map tasks.
fn map_tasks(sandbox: &Sandbox, question: &str, split_size: &str) -> usize {
    let job = format!("{question} in --job-dir job --restart --split-size {split_size} -o out");
    let started = started_by(sandbox, &job);
    assert!(
        output(sandbox, "out") == Some(sandbox.run(&format!("{question} in -q")).ok()),
        "{job}"
    );
    started.iter().filter(|task| task.starts_with("map")).count()
}

#[test]
#[ignore = "slow"]
fn a_table_is_cut_at_rows_whatever_its_cells_hold() {
    let rows_in_a_cell = format!("\"{}\"", "7,x\n".repeat(300));
    let kinds: [&[&str]; 5] = [
        &["plain", "no quotes at all"],
        &["\"\"", "only empty cells are quoted"],
        &["\"a\nb\"", "\"\n\"", "\",\"\"\n1,\"\"\"", "5\" disk", "\"\n,\""],
        // From the middle of the file, either quote of these could be the opening one.
        &["\"a line\n\""],
        &[&rows_in_a_cell, "a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k"],
    ];
    for (seed, cells) in kinds.into_iter().enumerate() {
        let (sandbox, rows) = (Sandbox::in_memory(), if seed == 4 { 15_000 } else { 120_000 });
        let text = table(cells, rows, seed as u64);
        sandbox.write("in", text.trim_end());
        // Splits longer than --max-line are found by a search, and shorter ones in one pass.
        for question in ["uniq --csv -k id --max-line 4K", "dups --csv -k id --locate"] {
            let tasks = map_tasks(&sandbox, question, "300K");
            assert!(tasks + 1 >= text.len().div_ceil(300 << 10), "{question}: {tasks} tasks");
        }
    }
}

#[test]
fn a_row_that_is_longer_than_the_planner_allowed_is_never_cut() {
    let sandbox = Sandbox::in_memory();
    let text = format!("id,text\n1,\"{}\"\n2,b\n", "7,x\n".repeat(3 << 20));
    sandbox.write("in", text);
    // The planner takes rows for 4 MiB at most, and the tasks have more memory.
    sandbox.run("uniq --csv in --job-dir job --split-size 5M -o out -S 32M --engine external").ok();
    sandbox.run("job task job map 0 -S 256M").fails("--max-line that allows the row");
    assert_eq!(map_tasks(&sandbox, "uniq --csv --max-line 16M", "5M"), 1);
}
