//! Finding test files, and reading a test out of one.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use emu_input::compile::Language;
use emu_input::{Spec, file};

use super::format::{Test, VERSION};

const MARKER: &str = "amdemu-test:";

/// The files named, and the tests in the folders named, in order of their paths.
pub fn discover(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        match fs::metadata(path).with_context(|| format!("cannot read {}", path.display()))?.is_dir() {
            true => search(path, &mut files)?,
            false => files.push(path.clone()),
        }
    }
    let mut files: Vec<_> =
        files.iter().map(|path| path.strip_prefix(".").unwrap_or(path).to_owned()).collect();
    files.sort();
    files.dedup();
    Ok(files)
}

/// Links to folders are not followed, since they can form a loop.
fn search(folder: &Path, files: &mut Vec<PathBuf>) -> Result<()> {
    for entry in fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))? {
        let entry = entry?;
        let path = entry.path();
        if entry.file_name().to_string_lossy().starts_with('.') {
            continue;
        } else if entry.file_type()?.is_dir() {
            search(&path, files)?;
        } else if is_test(&path)? {
            files.push(path);
        }
    }
    Ok(())
}

/// Whether a search of its folder would find this file.
pub fn is_test(path: &Path) -> Result<bool> {
    Ok(path.to_string_lossy().to_lowercase().ends_with(".test.toml")
        || (Language::of(path).is_some() && comment(&file::read_text(path)?).is_some()))
}

/// The characters that open a comment, and the rest of its line.
fn split_comment(line: &str) -> Option<(&str, &str)> {
    let line = line.trim();
    let rest = line.trim_start_matches(['/', '*', ';', '#', '!']);
    (rest.len() < line.len()).then(|| (&line[..line.len() - rest.len()], rest.trim_start()))
}

/// The TOML in a source's comment. Earlier lines are left empty, so that errors have the file's line numbers.
fn comment(source: &str) -> Option<String> {
    let (start, prefix, first) = source.lines().enumerate().find_map(|(number, line)| {
        let (prefix, rest) = split_comment(line)?;
        Some((number, prefix, rest.strip_prefix(MARKER)?))
    })?;
    let (mut text, mut ended) = ("\n".repeat(start) + first + "\n", false);
    for line in source.lines().skip(start + 1) {
        let line = line.trim_start();
        let content = if prefix.starts_with("/*") {
            let inside = line.split_once("*/").inspect(|_| ended = true).map_or(line, |(inside, _)| inside);
            Some(inside.strip_prefix('*').unwrap_or(inside))
        } else {
            line.strip_prefix(prefix)
        };
        let Some(content) = content else { break };
        text.extend([content.strip_prefix(' ').unwrap_or(content), "\n"]);
        if ended {
            break;
        }
    }
    Some(text)
}

/// The number of a line that was meant for the test, but comes after its `length` lines.
fn stray_line(source: &str, length: usize) -> Option<usize> {
    let is_meant = |text: &str| {
        let key = text.split_once('=').map_or("", |(key, _)| key.trim_end());
        [MARKER, "[[launch]]", "[launch.", "[buffers]"].iter().any(|start| text.starts_with(start))
            || key.split('.').next() == Some("expect")
    };
    let mut rest = (1..).zip(source.lines()).skip(length);
    rest.find(|(_, line)| split_comment(line).is_some_and(|(_, text)| is_meant(text)))
        .map(|(number, _)| number)
}

/// The TOML of the test in a source.
fn embedded(source: &str, path: &Path) -> Result<String> {
    let text =
        comment(source).with_context(|| format!("{}: no comment starts with `{MARKER}`", path.display()))?;
    let length = text.lines().count();
    if let Some(number) = stray_line(source, length) {
        bail!(
            "{}:{number}: this line is no part of the test, whose comment ends on line {length}; \
             a file has one test, in one unbroken comment",
            path.display()
        );
    }
    Ok(text)
}

pub fn read(path: &Path) -> Result<Test> {
    let text = file::read_text(path)?.replace("\r\n", "\n");
    let is_toml = path.extension().is_some_and(|end| end.eq_ignore_ascii_case("toml"));
    let text = if is_toml { text } else { embedded(&text, path)? };
    let located = |error: toml::de::Error| {
        let line = error
            .span()
            .map_or(0, |span| text.bytes().take(span.start).filter(|&byte| byte == b'\n').count());
        let quoted = text.lines().nth(line).map(str::trim).filter(|line| !line.is_empty());
        let quoted = quoted.map_or_else(String::new, |line| format!("\n  {line}"));
        anyhow!("{}:{}: {}{quoted}", path.display(), line + 1, reworded(error.message()))
    };
    // A later version may have keys that would otherwise be called misspelt.
    let table: toml::Table = toml::from_str(&text).map_err(located)?;
    check_outline(&table, is_toml).with_context(|| path.display().to_string())?;
    let test: Test = toml::from_str(&text).map_err(located)?;
    check_meaning(&test, is_toml).with_context(|| path.display().to_string())?;
    Ok(test)
}

fn check_outline(table: &toml::Table, is_toml: bool) -> Result<()> {
    match table.get("version").and_then(toml::Value::as_integer) {
        Some(VERSION) => {}
        Some(other) => bail!("the test is of version {other}, and this amdemu reads version {VERSION}"),
        None if is_toml && table.is_empty() => bail!("the file is empty"),
        None => bail!("a test starts with `version = {VERSION}`"),
    }
    ensure!(
        !table.get("launch").is_some_and(toml::Value::is_table),
        "write `[[launch]]`, with double brackets"
    );
    Ok(())
}

fn check_meaning(test: &Test, is_toml: bool) -> Result<()> {
    ensure!(!test.launch.is_empty(), "the test has no launch");
    ensure!(test.code.is_some() || !is_toml, "the test needs `code`, the path of a code object or a source");
    ensure!(test.waves.iter().all(|lanes| matches!(lanes, 32 | 64)), "`waves` can hold only 32 and 64");
    ensure!(
        test.launch.iter().all(|it| it.grid.is_none() || it.global.is_none()),
        "give `grid` or `global`, not both"
    );
    for name in test.buffers.keys() {
        let is_name = Spec::parse_or_name(name).is_ok_and(|spec| spec == Spec::Named(name.clone(), 0));
        ensure!(
            is_name,
            "`{name}` cannot name a buffer; start with a letter, and use only letters, digits and `_`"
        );
    }
    Ok(())
}

/// Serde lists every key that it knows; the nearest one helps more.
fn reworded(message: &str) -> String {
    let message = message.lines().next().unwrap_or_default();
    let noun = [("unknown field", "key"), ("unknown variant", "value")]
        .into_iter()
        .find(|it| message.starts_with(it.0));
    let mut quoted = message.split('`').skip(1).step_by(2);
    let (Some((_, noun)), Some(typed)) = (noun, quoted.next()) else {
        return message.replace("missing field", "missing key");
    };
    let likeness = |known: &&str| strsim::normalized_damerau_levenshtein(&typed.to_lowercase(), known);
    match quoted
        .clone()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
        .filter(|best| likeness(best) >= 0.5)
    {
        Some(best) => format!("unknown {noun} `{typed}`; did you mean `{best}`?"),
        None => {
            format!("unknown {noun} `{typed}`; expected one of {}", quoted.collect::<Vec<_>>().join(", "))
        }
    }
}
