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
        if let Some((value, length)) = short_decimal(self.line, self.at) {
            self.at += length;
            return self.end_field(value);
        }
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

/// A number of up to seven digits and its length, read as one word. A loop over the digits would
/// be mispredicted at the end of nearly every number.
#[inline(always)]
fn short_decimal(line: &[u8], start: usize) -> Option<(u64, usize)> {
    const EACH: u64 = 0x0101_0101_0101_0101;
    // Near the end of the line the word starts earlier, and zeroes are shifted in behind it.
    let from = start.min(line.len().checked_sub(8)?);
    let word =
        u64::from_le_bytes(*line[from..].first_chunk()?).checked_shr(8 * (start - from) as u32)?;
    let digits = word ^ (0x30 * EACH);
    let length = ((digits.wrapping_add(0x76 * EACH) | digits) & (0x80 * EACH)).trailing_zeros() / 8;
    if !(1..8).contains(&length) || (word >> (8 * length)) as u8 > b' ' {
        return None;
    }
    // Neighbours are merged into numbers of two, four and eight digits.
    let digits = digits << (64 - 8 * length);
    let pairs = (digits.wrapping_mul(10) + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let quads = (pairs.wrapping_mul(100) + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    Some(((quads.wrapping_mul(10_000).wrapping_add(quads >> 32)) & 0xffff_ffff, length as usize))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_of_every_length_are_read_at_every_place_in_a_line() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..20_000 {
            let numbers: Vec<i64> = (0..random.usize(1..5))
                .map(|_| random.i64(0..=i64::MAX) >> random.u32(..64))
                .collect();
            let line = numbers.iter().map(i64::to_string).collect::<Vec<_>>().join(" ");
            let mut fields = Fields::new(line.as_bytes());
            assert_eq!(
                std::iter::from_fn(|| fields.number().unwrap()).collect::<Vec<_>>(),
                numbers
            );
        }
        for bad in
            ["12:45 6789", "1234/ 5678", "99999999999999999999", "12\u{0} 345678", "0x 1234567"]
        {
            assert!(Fields::new(bad.as_bytes()).number().is_err(), "{bad}");
        }
    }
}
