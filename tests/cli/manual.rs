//! Runs the examples in the manual and in the help.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use crate::sandbox::{BINARY, SAMPLE, Sandbox};

const MANUAL: &str = include_str!("../../docs/cli.md");

/// The standard output of a shell command that must succeed.
fn shell(sandbox: &Sandbox, line: &str) -> String {
    let path = format!("{}:{}", Path::new(BINARY).parent().unwrap().display(), env::var("PATH").unwrap());
    let output =
        Command::new("sh").args(["-ec", line]).env("PATH", path).current_dir(sandbox.path("")).output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    // A pipeline has only the status of its last command.
    assert!(output.status.success() && !stderr.contains("error:"), "{line}: {stderr}");
    String::from_utf8(output.stdout).unwrap()
}

fn commands() -> Vec<String> {
    let help = Sandbox::new().ok("--help");
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    names.filter(|name| !["", "help"].contains(name)).map(str::to_owned).collect()
}

#[test]
fn the_manual_runs_and_prints_what_it_shows() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("samples")).unwrap();
    sandbox.write("samples/generated-weather.csv", SAMPLE);
    let blocks = MANUAL.split("```console").skip(1).map(|rest| rest.split_once("\n```").unwrap().0);
    let examples: Vec<_> = blocks.flat_map(|block| block.split("\n$ ").skip(1)).collect();
    assert!(examples.len() > 10);
    for example in examples {
        match example.split_once('\n') {
            Some((line, shown)) => assert_eq!(shell(&sandbox, line).trim_end(), shown, "{line}"),
            None => drop(shell(&sandbox, example)),
        }
    }
}

#[test]
fn every_command_has_examples_that_run() {
    let commands = commands();
    assert!(commands.len() > 10, "{commands:?}");
    for command in commands.iter().map(String::as_str).chain([""]) {
        let sandbox = Sandbox::new();
        sandbox.write("weather.csv", SAMPLE.split_inclusive('\n').take(200).collect::<String>());
        if !["import", ""].contains(&command) {
            sandbox.ok("import weather.csv weather.nck");
        }
        let help = sandbox.ok(&format!("{command} --help"));
        let examples = help.split_once("\nExamples:\n").unwrap().1.split("\n\n").next().unwrap();
        assert!(examples.contains(&format!("newchunk {command}")), "{help}");
        shell(&sandbox, examples);
    }
}

#[test]
fn the_manual_names_every_flag() {
    for command in commands() {
        let help = Sandbox::new().ok(&format!("{command} -h"));
        let words = help.split(|c: char| !c.is_ascii_lowercase() && c != '-');
        for flag in words.filter(|word| word.starts_with("--")) {
            assert!(MANUAL.contains(flag), "{command} {flag}");
        }
    }
}
