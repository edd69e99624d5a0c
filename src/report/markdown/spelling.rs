//! Spells a document in Markdown, so that no text of a user's becomes markup.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::report::document::{Block, Line, Span, Table, Tone, text};

/// What is escaped in a link.
const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'/');
const IN_URL: &AsciiSet = &IN_PATH.remove(b':').remove(b'%').remove(b'[').remove(b']');

/// Where head's files can be seen on the web.
#[derive(Default)]
pub struct Links {
    /// A path and a line are added to this.
    pub source: Option<String>,
}

impl Links {
    fn to_line(&self, file: &str, line: u32) -> Option<String> {
        // A path that climbs would lead a reader out of the commit.
        if file.split('/').any(|part| ["", ".", ".."].contains(&part)) {
            return None;
        }
        let root = self.source.as_ref()?;
        let (root, file) = (utf8_percent_encode(root, IN_URL), utf8_percent_encode(file, IN_PATH));
        Some(format!("{root}/{file}#L{line}"))
    }
}

pub fn block(block: &Block, links: &Links) -> String {
    let line = |line: &Line| spell(line, false, links);
    match block {
        Block::Heading(title) => format!("\n#### {}\n", line(title)),
        // The joiner keeps a leading `-`, `1.` or `/` from starting a list or a GitLab action.
        Block::Paragraph(paragraph) => match line(paragraph).trim_start() {
            safe if safe.starts_with(|c: char| c.is_alphabetic() || c == '`')
                && !safe.starts_with("```") =>
            {
                format!("\n{safe}\n")
            }
            other => format!("\n\u{2060}{other}\n"),
        },
        Block::Labelled(label, _, message) => {
            format!("\n**{}{}:** {}\n", label[..1].to_uppercase(), &label[1..], line(message))
        }
        Block::Quote(lines) => {
            let fence = "`".repeat(longest_backtick_run(&lines.concat()).max(2) + 1);
            format!("\n{fence}text\n{}\n{fence}\n", lines.join("\n"))
        }
        Block::Table(content) => table(content),
    }
}

fn table(table: &Table) -> String {
    let row = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let mut output =
        "\n".to_owned() + &row(table.titles().map(|(title, _)| line(&text(title))).collect());
    output +=
        &row(table.titles().map(|(_, right)| if right { "--:" } else { "---" }.into()).collect());
    for (tone, cells) in &table.rows {
        let mut cells: Vec<String> =
            cells.iter().map(|cell| spell(cell, true, &Links::default())).collect();
        // A narrow column would otherwise wrap between a figure and its unit.
        for (cell, _) in cells.iter_mut().zip(table.titles()).filter(|(_, (_, right))| *right) {
            if cell.matches(' ').count() == 1 {
                *cell = cell.replace(' ', "\u{a0}");
            }
        }
        if let Some(status) =
            cells.last_mut().filter(|status| *tone == Tone::Bad && !status.is_empty())
        {
            *status = format!("**{status}**");
        }
        output += &row(cells);
    }
    output
}

pub fn line(line: &Line) -> String {
    spell(line, false, &Links::default())
}

pub fn spell(line: &Line, in_table: bool, links: &Links) -> String {
    let mut output = String::new();
    let mut pending_text = String::new();
    for span in &line.0 {
        let code = match span {
            // Escaped as one run, so that nothing can be assembled across two spans.
            Span::Text(text) => {
                pending_text += text;
                continue;
            }
            Span::Code(code) if code.trim().is_empty() => continue,
            Span::Code(code) => code_span(code, in_table),
            Span::Source(file, line) => {
                let label = code_span(&format!("{file}:{line}"), in_table);
                links.to_line(file, *line).map_or(label.clone(), |url| format!("[{label}]({url})"))
            }
        };
        output += &escape(&std::mem::take(&mut pending_text));
        // Two fences that touch would read as one longer fence.
        if output.ends_with('`') {
            output.push('\u{2060}');
        }
        output += &code;
    }
    output + &escape(&pending_text)
}

fn longest_backtick_run(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

fn code_span(code: &str, in_table: bool) -> String {
    let fence = "`".repeat(longest_backtick_run(code) + 1);
    let padding = if code.contains('`') || code.ends_with('\\') { " " } else { "" };
    // A table ends its cell at a bar even inside code, and parsers disagree about `\\|`.
    let code = if in_table {
        code.replace("\\|", "\\\u{2060}|").replace('|', "\\|")
    } else {
        code.to_owned()
    };
    format!("{fence}{padding}{code}{padding}{fence}")
}

/// Backslashes stop Markdown and HTML. Mentions, references, emoji and bare links are found after
/// rendering, so those are broken with a character that has no width.
fn escape(text: &str) -> String {
    let mut output = String::new();
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        if "\\`*_[]<>|~&#$!".contains(character) {
            output.push('\\');
        }
        output.push(character);
        let ends_prefix = |prefix: &str| {
            output.len() >= prefix.len()
                && output.as_bytes()[output.len() - prefix.len()..]
                    .eq_ignore_ascii_case(prefix.as_bytes())
        };
        let could_link = "@#:!".contains(character) || ends_prefix("www") || ends_prefix("gh-");
        if could_link && characters.peek().is_some_and(|next| !next.is_whitespace()) {
            output.push('\u{2060}');
        }
    }
    output
}
