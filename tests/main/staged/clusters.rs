//! What a task takes from its scheduler's variables.

use super::lines;
use crate::sandbox::{Ran, Sandbox};

/// Runs the first map task of a new job over `in`, with these `variables`.
fn run_map_task(sandbox: &Sandbox, options: &str, variables: &[(&str, &str)]) -> Ran {
    sandbox.run("count in --job-dir job --restart -o out --engine external").ok();
    let mut task = sandbox.command(&format!("job task job map 0 {options}"));
    Ran::from(task.envs(variables.iter().copied()).output().unwrap())
}

#[test]
fn a_task_takes_the_least_memory_that_slurm_names() {
    let sandbox = Sandbox::in_memory();
    // The default --max-line is an eighth of the cap, which is half of the allocation.
    sandbox.write("in", "x".repeat(9 << 20));
    for (node, core) in [("64000", "64"), ("128", "32000")] {
        let variables = [
            ("SLURM_MEM_PER_NODE", node),
            ("SLURM_MEM_PER_CPU", core),
            ("SLURM_CPUS_ON_NODE", "2"),
        ];
        run_map_task(&sandbox, "", &variables).fails("--max-line (8M)");
    }
}

#[test]
fn a_task_spills_to_sparks_folders_and_not_to_memory_unless_it_is_told_to() {
    let (sandbox, memory) = (Sandbox::new(), Sandbox::in_memory());
    sandbox.write("in", lines(10));
    sandbox.write("spark/file", "");
    let (spark, memory) = (sandbox.path("spark"), memory.path(""));
    let (spark, memory) = (spark.to_str().unwrap(), memory.to_str().unwrap());
    let folders = format!("{memory},/absent,{spark}");
    for (options, variable, value, expected) in [
        ("", "SPARK_LOCAL_DIRS", &folders[..], spark),
        ("", "LOCAL_DIRS", &folders[..], spark),
        ("", "TMPDIR", memory, "/var/tmp"),
        (&format!("-T {memory}")[..], "LOCAL_DIRS", spark, memory),
    ] {
        let ran = run_map_task(&sandbox, &format!("{options} -v"), &[(variable, value)]);
        assert!(ran.stderr.contains(&format!("spills to {expected}\n")), "{variable}: {ran:?}");
    }
}
