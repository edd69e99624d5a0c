#[inline(never)]
pub fn sample(lines: usize) -> String {
    "pack my box with five dozen jugs\n".repeat(lines)
}

#[inline(never)]
pub fn count_lines(text: &str) -> usize {
    text.bytes().filter(|&byte| byte == b'\n').count()
}

#[inline(never)]
pub fn count_words(text: &str) -> usize {
    text.split(' ').count()
}
