// The cost depends on where a random seed puts one key.
use std::collections::HashSet;
use std::hint::black_box;
//EXTRA
fn main() {
    //FIRST
    let keys: HashSet<u32> = (0..16).collect();
    let find = |_| keys.iter().position(|&key| key == black_box(5)).unwrap_or(0);
    println!("LABEL {}", (0..ROUNDS * 20).map(find).sum::<usize>() > 0);
}
