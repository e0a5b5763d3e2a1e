import java.util.concurrent.RecursiveAction;

/** Splits a range in two and gives each short part to {@link #leaf}. */
abstract class Halves extends RecursiveAction {
    int lo, hi;
    abstract Halves part();
    abstract void leaf();
    Halves over(int lo, int hi) { this.lo = lo; this.hi = hi; return this; }
    protected void compute() {
        int mid = lo + (hi - lo) / 2;
        if (hi - lo < 100) leaf();
        else invokeAll(part().over(lo, mid), part().over(mid, hi));
    }
}
