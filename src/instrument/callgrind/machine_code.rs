//! Tells code that has only moved from code that has changed.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash};
use std::path::{Path, PathBuf};

use iced_x86::{Decoder, DecoderOptions, Mnemonic, OpKind};
use object::{Architecture, Object, ObjectSegment};
use rustc_hash::FxBuildHasher;

use super::totals::add_up;
use crate::instrument::formats::callgrind::Origin;
use crate::model::{ExecutedCode, Metric, ProfileBuilder};

/// The project's own instructions that one draw ran. It ran at `ran_at`, and is now at `is_at`.
/// `None` if any cannot be read, as on another architecture than x86-64.
pub fn executed(files: &[PathBuf], ran_at: &Path, is_at: &Path) -> Option<ExecutedCode> {
    // As if each object were a file, and each address a line of it.
    let mut locate =
        |object: &str, address: u64| Some(Origin { file: object.into(), line: address as u32 });
    let (profile, _) = add_up(files, ProfileBuilder::default(), Some(&mut locate)).ok()?;
    let weights = profile.weights(Metric::INSTRUCTIONS)?;
    let mut objects: BTreeMap<&Path, BTreeMap<u64, i64>> = BTreeMap::new();
    for line in &profile.lines {
        if let Ok(own) = Path::new(&*profile.files[line.position.file]).strip_prefix(ran_at) {
            let count = objects.entry(own).or_default().entry(line.position.line.into());
            *count.or_default() += weights.of(&line.costs);
        }
    }
    let own: i64 = objects.values().flat_map(BTreeMap::values).sum();
    let mut code = ExecutedCode {
        content: 0,
        places: digest(objects.values().flat_map(BTreeMap::keys).collect::<Vec<_>>()),
        own: own as f64,
        elsewhere: (profile.total(&weights) - own) as f64,
    };
    for (path, counts) in &objects {
        code.content =
            code.content.wrapping_add(content(&std::fs::read(is_at.join(path)).ok()?, counts)?);
    }
    Some(code)
}

fn digest(value: impl Hash) -> u64 {
    // Sums of these are taken, so every bit must depend on the whole value.
    fastrand::Rng::with_seed(FxBuildHasher.hash_one(value)).u64(..)
}

/// A digest of each instruction with its count and the one before it, in no order.
fn content(program: &[u8], counts: &BTreeMap<u64, i64>) -> Option<u64> {
    let file =
        object::File::parse(program).ok().filter(|it| it.architecture() == Architecture::X86_64)?;
    let segments: Vec<_> =
        file.segments().filter_map(|it| Some((it.address(), it.size(), it.data().ok()?))).collect();
    let is_fixed = file.kind() == object::ObjectKind::Executable;
    let is_address = |value: u64| {
        is_fixed && segments.iter().any(|&(start, size, _)| (start..=start + size).contains(&value))
    };
    let (mut sum, mut before) = (0_u64, (0, Vec::new()));
    for (&address, count) in counts {
        let bytes = segments.iter().find_map(|&(start, _, data)| {
            data.get(address.checked_sub(start)? as usize..).filter(|rest| !rest.is_empty())
        })?;
        let (length, text) = without_addresses(bytes, &is_address)?;
        let previous = if before.0 == address { before.1 } else { Vec::new() };
        let Some(text) = text else {
            before = (address + length, previous);
            continue;
        };
        sum = sum.wrapping_add(digest((&text, previous, count)));
        // What follows the end of a function is a matter of layout.
        before = (address + length, if text.len() > 2 { text } else { Vec::new() });
    }
    Some(sum)
}

/// The first instruction's length, and its bytes with every address blanked. Padding has no bytes.
fn without_addresses(
    bytes: &[u8],
    is_address: &dyn Fn(u64) -> bool,
) -> Option<(u64, Option<Vec<u8>>)> {
    let mut decoder = Decoder::new(64, bytes, DecoderOptions::NONE);
    let instruction = Some(decoder.decode()).filter(|it| !it.is_invalid())?;
    let (length, offsets) = (instruction.len(), decoder.get_constant_offsets(&instruction));
    let mut text = bytes[..length].to_vec();
    let mut blank = |start: usize, size: usize, is_relative: bool| {
        let field = &mut text[start..start + size];
        if is_relative
            || is_address(field.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
        {
            field.fill(0);
        }
    };
    blank(
        offsets.displacement_offset(),
        offsets.displacement_size(),
        instruction.is_ip_rel_memory_operand(),
    );
    blank(offsets.immediate_offset(), offsets.immediate_size(), false);
    let text = match instruction.mnemonic() {
        Mnemonic::Nop => None,
        // A jump's encoding depends on how far it goes.
        kind if kind == Mnemonic::Ret || instruction.op0_kind() == OpKind::NearBranch64 => {
            Some((kind as u16).to_le_bytes().into())
        }
        _ => Some(text),
    };
    Some((length as u64, text))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(bytes: &[u8]) -> Option<Vec<u8>> {
        without_addresses(bytes, &|value| (0x40_0000..0x50_0000).contains(&value)).unwrap().1
    }

    #[test]
    fn addresses_are_left_out_and_constants_are_not() {
        let (load_relative, move_constant) = ([0x48, 0x8d, 0x05], [0xb8]);
        let with = |start: &[u8], value: u32| text(&[start, &value.to_le_bytes()].concat());
        assert_eq!(with(&load_relative, 16), with(&load_relative, 4096));
        assert_eq!(with(&move_constant, 0x40_1000), with(&move_constant, 0x40_2000));
        assert_ne!(with(&move_constant, 1000), with(&move_constant, 2000));
        let (short_jump, long_jump, padding) = ([0xeb, 5], [0xe9], [0x0f, 0x1f, 0]);
        assert_eq!(text(&short_jump), with(&long_jump, 5000));
        assert_eq!(text(&padding), None);
    }
}
