//! Lays text and tables out in a number of columns.

use super::document::{Line, Span, Table, Tone, text, tidy};

/// Lines of at most `room` characters, broken at spaces. What is in backticks may have to be
/// copied, so it stays whole, as does a word that is too long.
pub fn wrap(line: &Line, room: usize) -> Vec<String> {
    let mut words = vec![String::new()];
    for span in &line.0 {
        let spelt = span.in_backticks();
        let is_break = |c: char| c == ' ' && matches!(span, Span::Text(_));
        for (index, piece) in spelt.split(is_break).enumerate() {
            match words.last_mut().filter(|_| index == 0) {
                Some(word) => *word += piece,
                None => words.push(piece.into()),
            }
        }
    }
    let mut lines: Vec<String> = Vec::new();
    for word in words {
        match lines.last_mut().filter(|line| length(line) + length(&word) < room) {
            Some(line) => *line += &format!(" {word}"),
            None => lines.push(word),
        }
    }
    lines
}

fn length(text: &str) -> usize {
    text.chars().count()
}

/// A name in the first column loses its middle to fit. Any other cell goes on in the next line.
enum Cell {
    Name(String),
    Words(String),
}

impl Cell {
    fn whole(&self) -> usize {
        let (Self::Name(text) | Self::Words(text)) = self;
        length(text)
    }

    fn least(&self, longest: usize) -> usize {
        let least = match self {
            Self::Name(name) => length(name),
            Self::Words(words) => words.split(' ').map(length).max().unwrap_or(0),
        };
        least.min(longest)
    }

    fn lines(&self, room: usize) -> Vec<String> {
        match self {
            Self::Name(whole) | Self::Words(whole) if length(whole) <= room => vec![whole.clone()],
            Self::Name(name) => vec![tidy(name, room)],
            Self::Words(words) => {
                wrap(&text(words), room).iter().map(|it| tidy(it, room)).collect()
            }
        }
    }
}

/// The lines of a table, its titles first. They are wider than `room` only if it is very narrow.
pub fn table(table: &Table, room: usize) -> Vec<(Tone, String)> {
    let cell = |(column, line): (usize, &Line)| match (column, line.0.first()) {
        (0, Some(Span::Code(_))) => Cell::Name(line.plain()),
        _ => Cell::Words(line.plain()),
    };
    let titles = table.titles().map(|(title, _)| Cell::Words(title.into())).collect();
    let body = table.rows.iter();
    let body = body.map(|(tone, cells)| (*tone, cells.iter().enumerate().map(cell).collect()));
    let rows: Vec<(Tone, Vec<Cell>)> = [(Tone::Faint, titles)].into_iter().chain(body).collect();
    let is_right: Vec<bool> = table.titles().map(|(_, is_right)| is_right).collect();
    let (widths, gap) = widths(&rows, &is_right, room);

    let mut lines = Vec::new();
    for (tone, cells) in &rows {
        let cells = Vec::from_iter(cells.iter().zip(&widths).map(|(it, &width)| it.lines(width)));
        for index in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
            let pad = |(column, cell): (usize, &Vec<String>)| {
                let (part, width) = (cell.get(index).map_or("", String::as_str), widths[column]);
                if is_right[column] { format!("{part:>width$}") } else { format!("{part:width$}") }
            };
            let line = Vec::from_iter(cells.iter().enumerate().map(pad)).join(&" ".repeat(gap));
            lines.push((*tone, line.trim_end().into()));
        }
    }
    lines
}

/// Of each column, and of the gap between two.
fn widths(rows: &[(Tone, Vec<Cell>)], is_figure: &[bool], room: usize) -> (Vec<usize>, usize) {
    let widest = |size: &dyn Fn(usize, usize, &Cell) -> usize| {
        let of_column = |column: usize| {
            let cells = rows.iter().enumerate();
            cells.map(|(row, (_, cells))| size(row, column, &cells[column])).max().unwrap_or(0)
        };
        Vec::from_iter((0..is_figure.len()).map(of_column))
    };
    let total = |widths: &[usize], gap: usize| {
        widths.iter().sum::<usize>() + gap * widths.len().saturating_sub(1)
    };
    let mut widths = widest(&|_, _, cell| cell.whole());
    let gap = if total(&widths, 3) <= room { 3 } else { 2 };
    // The titles give way first. Figures are broken up, and names cut to a stub, as a last resort.
    let by_titles = widest(&|row, _, cell| if row == 0 { cell.least(32) } else { cell.whole() });
    let by_long_cells = widest(&|row, column, cell| match cell.whole() {
        whole if row > 0 && (is_figure[column] || whole <= 16) => whole,
        _ => cell.least(24),
    });
    for least in [by_titles, by_long_cells, widest(&|_, _, cell| cell.least(16))] {
        while total(&widths, gap) > room {
            let loose = (0..widths.len()).filter(|&it| widths[it] > least[it]);
            let Some(loosest) = loose.max_by_key(|&it| widths[it] - least[it]) else { break };
            widths[loosest] -= 1;
        }
    }
    (widths, gap)
}
