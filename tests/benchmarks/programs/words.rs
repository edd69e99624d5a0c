use std::collections::HashMap;
//EXTRA
fn main() {
    //FIRST
    let mut counts: HashMap<String, u32> = HashMap::new();
    for index in 0..ROUNDS * 10 {
        *counts.entry(format!("word{}", index * 13 % 701)).or_default() += 1;
    }
    println!("LABEL {}", counts.len());
}
