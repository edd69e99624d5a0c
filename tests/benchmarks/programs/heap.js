const kept = [];
for (let i = 0; i < GARBAGE; i++) kept[i % KEPT] = new Array(512).fill(i);
