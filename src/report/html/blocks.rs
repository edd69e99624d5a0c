//! Lines, paragraphs and tables as HTML. Every text is escaped on its way in.

use maud::{DOCTYPE, Markup, PreEscaped, Render, html};

use crate::report::document::{Block, Line, Span, Table, Tone};

/// Wraps `body` in a whole page. The policy lets it load nothing from anywhere.
pub fn page(title: &str, body: Markup) -> String {
    const POLICY: &str =
        "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                title { (title) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                main { (body) }
                script { (PreEscaped(include_str!("page.js"))) }
            }
        }
        "\n"
    };
    page.into_string()
}

pub fn all(blocks: impl IntoIterator<Item = Block>) -> Markup {
    html! { @for block in blocks { (block) } }
}

/// A cell's content, and the value to sort it by.
pub type Cell = (Markup, String);

pub fn figure(value: Option<f64>, show: impl Fn(f64) -> String) -> Cell {
    value.map(|value| (show(value).render(), value.to_string())).unwrap_or_default()
}

pub fn sortable(columns: &[&str], rows: impl Iterator<Item = (Tone, Vec<Cell>)>) -> Markup {
    let titles = Table::new(columns);
    html! {
        div.scroll { table.sortable {
            thead { tr {
                @for (title, right) in titles.titles() {
                    th class=[alignment(right)] scope="col" { button { (title) } }
                }
            } }
            tbody { @for (tone, cells) in rows {
                tr class=(tone) { @for ((content, key), (_, right)) in cells.iter().zip(titles.titles()) {
                    td class=[alignment(right)] data-key=(key) { (content) }
                } }
            } }
        } }
    }
}

fn alignment(is_right: bool) -> Option<&'static str> {
    is_right.then_some("figure")
}

/// The name of its class.
impl Render for Tone {
    fn render_to(&self, html: &mut String) {
        html.push_str(match self {
            Self::Plain => "plain",
            Self::Bad => "bad",
            Self::Warning => "warning",
            Self::Good => "good",
            Self::Faint => "faint",
        });
    }
}

impl Render for Line {
    fn render(&self) -> Markup {
        html! { @for span in &self.0 { @match span {
            Span::Text(text) => (text),
            Span::Code(code) => code { (code) },
            Span::Source(file, line) => code { (file) ":" (line) },
        } } }
    }
}

impl Render for Block {
    fn render(&self) -> Markup {
        html! { @match self {
            Self::Heading(title) => h3 { (title) },
            Self::Paragraph(paragraph) => p { (paragraph) },
            Self::Labelled(label, tone, message) => p class=(tone) { b.label { (label) ":" } " " (message) },
            Self::Quote(lines) => pre { (lines.join("\n")) },
            Self::Table(table) => (table),
        } }
    }
}

impl Render for Table {
    fn render(&self) -> Markup {
        html! {
            div.scroll { table {
                thead { tr { @for (title, right) in self.titles() { th class=[alignment(right)] { (title) } } } }
                tbody { @for (tone, cells) in &self.rows {
                    tr class=(tone) { @for (cell, (_, right)) in cells.iter().zip(self.titles()) {
                        td class=[alignment(right)] { (cell) }
                    } }
                } }
            } }
        }
    }
}
