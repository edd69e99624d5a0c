//! Keeps a line of the opening to two lines of a screen, whatever it names.

use super::document::{Line, Span, tidy};

/// With its label, that is two lines of 100 columns.
pub const ROOM: usize = 185;
/// A name that is cut shorter is no longer recognised.
const SHORTEST_NAME: usize = 40;
const MOST_NAMES: usize = 3;

fn span_width(span: &Span) -> usize {
    span.in_backticks().chars().count()
}

pub fn width(line: &Line) -> usize {
    line.0.iter().map(span_width).sum()
}

/// Long names lose their middle, and then the line its end.
pub fn within(line: &Line, room: usize) -> Line {
    let with_names_of = |most: usize| {
        let shorten = |span: &Span| match span {
            Span::Code(code) => Span::Code(tidy(code, most)),
            other => other.clone(),
        };
        Line(line.0.iter().map(shorten).collect())
    };
    let mut tries = (SHORTEST_NAME..=room).rev().map(with_names_of);
    tries.find(|it| width(it) <= room).unwrap_or_else(|| cut(with_names_of(SHORTEST_NAME), room))
}

/// Ends after a whole word.
fn cut(line: Line, room: usize) -> Line {
    let (mut kept, mut left) = (Vec::new(), room.saturating_sub(1));
    for span in line.0 {
        if let Some(rest) = left.checked_sub(span_width(&span)) {
            left = rest;
            kept.push(span);
            continue;
        }
        if let Span::Text(text) = span {
            let start: String = text.chars().take(left).collect();
            kept.push(Span::Text(start[..start.rfind(' ').map_or(0, |at| at + 1)].into()));
        }
        break;
    }
    Line(kept).text("…")
}

/// "`a`, `b` and 7 more", with as many as half a line has room for.
pub fn some_of(names: impl ExactSizeIterator<Item = Line>) -> Line {
    let (count, room) = (names.len(), ROOM / 2);
    let (mut list, mut shown) = (Line::default(), 0);
    for name in names.take(MOST_NAMES) {
        list = match shown {
            0 => within(&name, room),
            _ if width(&list) + width(&name) < room => list.text(", ").then(name),
            _ => break,
        };
        shown += 1;
    }
    if shown < count { list.text(format!(" and {} more", count - shown)) } else { list }
}
