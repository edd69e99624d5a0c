public class Heap {
    public static void main(String[] words) {
        byte[][] kept = new byte[KEPT][];
        for (int i = 0; i < GARBAGE; i++) kept[i % KEPT] = new byte[4096];
    }
}
