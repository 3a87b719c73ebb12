//! Tables for people. Every cell is escaped as it is made.

use std::fmt;
use std::io::{self, BufWriter, Write};
use std::time::SystemTime;

use bytesize::ByteSize;
use comfy_table::{CellAlignment, Table, presets};
use serde_json::Value;

use super::output::escaped;

/// No entity's address is longer, and a client's name for itself need not be.
const MOST_CELL_CHARACTERS: usize = 2100;

/// Cells under their headings.
pub(super) type Row = Vec<(&'static str, Cell)>;

#[derive(Clone)]
pub(super) struct Cell {
    /// `None` shows as a dash, and is left out of [`print_fields`].
    text: Option<String>,
    is_number: bool,
}

impl Cell {
    /// At most `most` characters of the text, and a mark if there were more.
    pub(super) fn clipped(text: &str, most: usize) -> Self {
        let text = match text.char_indices().nth(most) {
            Some((end, _)) => escaped(&text[..end]) + "…",
            None => escaped(text),
        };
        Self { text: Some(text), is_number: false }
    }

    pub(super) fn size(bytes: u64) -> Self {
        Self::number(ByteSize(bytes).display().iec().to_string())
    }

    /// In its two largest units.
    pub(super) fn age(seconds: f64) -> Self {
        let whole = seconds as u64;
        Self::number(match (whole / 86_400, whole / 3600 % 24, whole / 60 % 60, whole % 60) {
            (0, 0, 0, seconds) => format!("{seconds}s"),
            (0, 0, minutes, seconds) => format!("{minutes}m {seconds}s"),
            (0, hours, minutes, _) => format!("{hours}h {minutes}m"),
            (days, hours, ..) => format!("{days}d {hours}h"),
        })
    }

    /// How long ago an RFC 3339 time was, by this machine's clock.
    pub(super) fn since(time: &str) -> Self {
        let age = |then| SystemTime::now().duration_since(then).unwrap_or_default().as_secs_f64();
        humantime::parse_rfc3339(time).map_or_else(|_| time.into(), |then| Self::age(age(then)))
    }

    fn number(text: String) -> Self {
        Self { text: Some(text), is_number: true }
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.text.as_deref().unwrap_or("-"))
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Self::clipped(text, MOST_CELL_CHARACTERS)
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<u64> for Cell {
    fn from(number: u64) -> Self {
        Self::number(number.to_string())
    }
}

impl From<bool> for Cell {
    fn from(is_so: bool) -> Self {
        if is_so { "yes" } else { "no" }.into()
    }
}

/// A string has no quotes, and anything else is JSON.
impl From<&Value> for Cell {
    fn from(value: &Value) -> Self {
        match value {
            Value::Null => None::<Self>.into(),
            Value::String(text) => text.as_str().into(),
            other => other.to_string().into(),
        }
    }
}

impl<T: Into<Self>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self { text: None, is_number: false }, Into::into)
    }
}

/// The rows all have the same headings. With no rows, it prints nothing.
pub(super) fn print_table(rows: impl IntoIterator<Item = Row>) -> io::Result<()> {
    let mut table = Table::new();
    for row in rows {
        if table.is_empty() {
            table.set_header(row.iter().map(|(heading, _)| heading));
        }
        for (column, _) in table.column_iter_mut().zip(&row).filter(|(_, (_, cell))| cell.is_number) {
            column.set_cell_alignment(CellAlignment::Right);
        }
        table.add_row(row.iter().map(|(_, cell)| cell));
    }
    print(table, "")
}

/// A name and its value on each line, under `title` if that is not empty.
pub(super) fn print_fields<N: AsRef<str>>(
    title: &str,
    fields: impl IntoIterator<Item = (N, Cell)>,
) -> io::Result<()> {
    let mut table = Table::new();
    for (name, value) in fields.into_iter().filter(|(_, value)| value.text.is_some()) {
        table.add_row([name.as_ref().into(), value]);
    }
    if title.is_empty() || table.is_empty() {
        return print(table, "");
    }
    print_title(title)?;
    print(table, "  ")
}

pub(super) fn print_title(title: &str) -> io::Result<()> {
    writeln!(io::stdout(), "\n{}", escaped(title))
}

fn print(mut table: Table, indent: &str) -> io::Result<()> {
    table.load_style(presets::NOTHING);
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    let mut out = BufWriter::new(io::stdout().lock());
    table.lines().try_for_each(|line| writeln!(out, "{indent}{}", line.trim_end()))?;
    out.flush()
}
