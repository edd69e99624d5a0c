//! The numbers on a cost line.

use super::lines::LineResult;

/// The rest of a line of numbers.
pub struct Fields<'a>(pub &'a [u8]);

impl Fields<'_> {
    #[inline]
    pub fn position(&mut self, previous: i64) -> LineResult<i64> {
        self.0 = self.0.trim_ascii_start();
        match self.0 {
            [b'*', rest @ ..] => {
                self.0 = rest;
                Ok(previous)
            }
            [sign @ (b'+' | b'-'), rest @ ..] => {
                self.0 = rest;
                let step = self.unsigned()? as i64;
                Ok(if *sign == b'+' {
                    previous.wrapping_add(step)
                } else {
                    previous.wrapping_sub(step)
                })
            }
            _ => Ok(self.unsigned()? as i64),
        }
    }

    /// `None` at the end of the line. Cachegrind writes `.` for zero, and negatives in a diff.
    #[inline]
    pub fn number(&mut self) -> LineResult<Option<i64>> {
        self.0 = self.0.trim_ascii_start();
        let negative = match self.0 {
            [] => return Ok(None),
            [b'.'] | [b'.', b' ', ..] => {
                self.0 = &self.0[1..];
                return Ok(Some(0));
            }
            [first, ..] => *first == b'-',
        };
        self.0 = &self.0[usize::from(negative)..];
        let size = i64::try_from(self.unsigned()?).map_err(|_| TOO_LARGE)?;
        Ok(Some(if negative { -size } else { size }))
    }

    #[inline]
    fn unsigned(&mut self) -> LineResult<u64> {
        let (radix, digits) = match self.0 {
            [b'0', b'x' | b'X', digits @ ..] => (16, digits),
            digits => (10, digits),
        };
        let (mut value, mut length) = (0_u64, 0);
        for &byte in digits {
            let digit = match byte {
                b'0'..=b'9' => byte - b'0',
                b' ' | b'\t' => break,
                b'a'..=b'f' | b'A'..=b'F' if radix == 16 => (byte | 0x20) - b'a' + 10,
                _ => return Err(NOT_A_NUMBER.into()),
            };
            value = value
                .checked_mul(radix)
                .and_then(|value| value.checked_add(digit.into()))
                .ok_or(TOO_LARGE)?;
            length += 1;
        }
        self.0 = &digits[length..];
        if length == 0 { Err(NOT_A_NUMBER.into()) } else { Ok(value) }
    }
}

const NOT_A_NUMBER: &str = "a number was expected";
const TOO_LARGE: &str = "a number is too large";
