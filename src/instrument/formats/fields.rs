//! The numbers on a cost line. Nearly all of a file passes through here.

type Scanned<T> = Result<T, &'static str>;

const NOT_A_NUMBER: &str = "a number was expected";
const TOO_LARGE: &str = "a number is too large";
/// This many digits cannot overflow.
const SAFE_DIGITS: usize = 18;

pub struct Fields<'a> {
    line: &'a [u8],
    at: usize,
}

impl<'a> Fields<'a> {
    pub fn new(line: &'a [u8]) -> Self {
        Self { line, at: 0 }
    }

    #[inline(always)]
    fn peek(&self) -> Option<u8> {
        self.line.get(self.at).copied()
    }

    /// Steps over the spaces that must end a field.
    #[inline(always)]
    fn end_field<T>(&mut self, value: T) -> Scanned<T> {
        match self.peek() {
            None => return Ok(value),
            Some(b' ' | b'\t') => self.at += 1,
            Some(_) => return Err(NOT_A_NUMBER),
        }
        while let Some(b' ' | b'\t') = self.peek() {
            self.at += 1;
        }
        Ok(value)
    }

    #[inline(always)]
    pub fn position(&mut self, previous: i64) -> Scanned<i64> {
        let first = self.peek().ok_or(NOT_A_NUMBER)?;
        self.at += usize::from(first < b'0');
        match first {
            b'*' => self.end_field(previous),
            b'+' => Ok(previous.wrapping_add(self.unsigned()? as i64)),
            b'-' => Ok(previous.wrapping_sub(self.unsigned()? as i64)),
            b'0'.. => Ok(self.unsigned()? as i64),
            _ => Err(NOT_A_NUMBER),
        }
    }

    /// `None` at the end of the line. Cachegrind writes `.` for zero, and negatives in a diff.
    #[inline(always)]
    pub fn number(&mut self) -> Scanned<Option<i64>> {
        let Some(first) = self.peek() else { return Ok(None) };
        self.at += usize::from(first < b'0');
        match first {
            b'0'.. => i64::try_from(self.unsigned()?).map(Some).map_err(|_| TOO_LARGE),
            b'-' => i64::try_from(self.unsigned()?).map(|size| Some(-size)).map_err(|_| TOO_LARGE),
            b'.' => self.end_field(Some(0)),
            _ => Err(NOT_A_NUMBER),
        }
    }

    #[inline(always)]
    fn unsigned(&mut self) -> Scanned<u64> {
        let (start, mut value) = (self.at, 0_u64);
        while let Some(digit @ 0..=9) = self.peek().map(|byte| byte.wrapping_sub(b'0')) {
            value = value.wrapping_mul(10).wrapping_add(digit.into());
            self.at += 1;
        }
        if !(1..=SAFE_DIGITS).contains(&(self.at - start))
            || self.peek().is_some_and(|next| next > b' ')
        {
            (value, self.at) = unusual(self.line, start)?;
        }
        self.end_field(value)
    }
}

/// A hexadecimal, very long or malformed number, and where it ends.
#[cold]
fn unusual(line: &[u8], start: usize) -> Scanned<(u64, usize)> {
    let word = line[start..].split(|byte| b" \t".contains(byte)).next().unwrap_or_default();
    let (radix, digits) = match word {
        [b'0', b'x' | b'X', digits @ ..] => (16, digits),
        digits => (10, digits),
    };
    let append = |value: u64, &byte: &u8| {
        let digit = char::from(byte).to_digit(radix).ok_or(NOT_A_NUMBER)?;
        value
            .checked_mul(radix.into())
            .and_then(|value| value.checked_add(digit.into()))
            .ok_or(TOO_LARGE)
    };
    if digits.is_empty() {
        Err(NOT_A_NUMBER)
    } else {
        Ok((digits.iter().try_fold(0, append)?, start + word.len()))
    }
}
