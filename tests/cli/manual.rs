//! Runs the examples in the manual and in the help.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use newchunk::Tensor;
use newchunk::interop::{Format, export_tensors};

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

/// The name and text of each page of the manual.
fn pages() -> Vec<(String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let docs = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let names =
        docs.filter(|name| name.ends_with(".md")).map(|name| format!("docs/{name}")).chain(["README.md".into()]);
    names.map(|name| (name.clone(), fs::read_to_string(root.join(name)).unwrap())).collect()
}

/// The commands of a page that call `newchunk`, each with the output that is shown for it, if any is.
fn examples(page: &str) -> Vec<(&str, Option<&str>)> {
    let blocks = |fence| page.split(fence).skip(1).map(|rest: &str| rest.split_once("\n```").unwrap().0);
    let prompted = blocks("```console").flat_map(|block| block.split("\n$ ").skip(1));
    let all = prompted.chain(blocks("```sh").flat_map(str::lines));
    let all = all.map(|example| example.split_once('\n').map_or((example, None), |(line, shown)| (line, Some(shown))));
    all.filter(|(line, _)| line.starts_with("newchunk ") || line.contains("| newchunk ")).collect()
}

/// A folder with the files that the examples read.
fn readers_folder() -> Sandbox {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("samples")).unwrap();
    sandbox.write("samples/generated-weather.csv", SAMPLE);
    for name in ["orders.csv", "more.csv", "raw.txt"] {
        sandbox.write(name, "zip,day,total\n01234,01/02/2024,9.5\n98765,13/02/2024,20\n");
    }
    let wind = [("weights".to_owned(), Tensor::full([12, 20, 8], 0.5f32).unwrap())];
    for name in ["wind.npy", "january.npy", "model.safetensors"] {
        let (mut bytes, format) = (Vec::new(), Format::from_extension(name.as_ref()).unwrap());
        export_tensors(&mut bytes, format, &wind, &[], &Default::default()).unwrap();
        sandbox.write(name, bytes);
    }
    sandbox
}

#[test]
fn the_manual_runs_and_prints_what_it_shows() {
    let mut count = 0;
    for (name, page) in pages() {
        let sandbox = readers_folder();
        for (line, shown) in examples(&page) {
            let printed = shell(&sandbox, line);
            assert!(shown.is_none_or(|shown| printed.trim_end() == shown), "{name}: {line} printed\n{printed}");
            count += 1;
        }
    }
    assert!(count > 30, "only {count} examples were found");
}

#[test]
fn every_rust_example_of_the_manual_is_a_doctest() {
    for (name, page) in pages().into_iter().filter(|(_, page)| page.contains("```rust")) {
        // That page's example needs DataFusion, so the crate that has it runs it.
        let runner = if name == "docs/sql.md" { "engines/datafusion/src/lib.rs" } else { "src/lib.rs" };
        let source = std::fs::read_to_string(std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(runner)).unwrap();
        assert!(source.contains(&format!("../{name}\")]")), "{name}");
        assert!(!page.contains("```rust,"), "{name} has an example that is not run");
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
