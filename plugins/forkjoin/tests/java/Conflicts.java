import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import java.util.concurrent.locks.*;

/** Each line of a conflict names its variable in a comment. */
class Conflicts {
    static int[] data;

    static class StaticCounter extends Halves {
        static int count;
        Halves part() { return new StaticCounter(); }
        void leaf() {
            count++; // conflict count
        }
    }

    static class VolatileCounter extends Halves {
        static volatile int count;
        Halves part() { return new VolatileCounter(); }
        void leaf() {
            count += hi - lo; // conflict count
        }
    }

    static class SharedSet extends Halves {
        static void start() { new SharedSet(new HashSet<>()).invoke(); }
        final Set<Integer> seen;
        SharedSet(Set<Integer> seen) { this.seen = seen; }
        Halves part() { return new SharedSet(seen); }
        void leaf() {
            for (int i = lo; i < hi; i++) seen.add(data[i]); // conflict seen
        }
    }

    static class RotatedList extends Halves {
        static final ArrayList<Integer> turns = new ArrayList<>();
        Halves part() { return new RotatedList(); }
        void leaf() {
            Collections.rotate(turns, 1); // conflict turns
        }
    }

    static class SharedBuilder extends Halves {
        final StringBuilder text;
        SharedBuilder(StringBuilder text) { this.text = text; }
        Halves part() { return new SharedBuilder(text); }
        void leaf() {
            text.append(lo).append(hi); // conflict text
        }
    }

    static class CheckThenAct extends Halves {
        static final Set<Integer> SEEN = ConcurrentHashMap.newKeySet();
        Halves part() { return new CheckThenAct(); }
        void leaf() {
            for (int i = lo; i < hi; i++) {
                if (SEEN.contains(data[i])) continue; // conflict SEEN
                SEEN.add(data[i]); // conflict SEEN
            }
        }
    }

    static class GetThenPut extends Halves {
        final ConcurrentMap<Integer, Integer> counts;
        GetThenPut(ConcurrentMap<Integer, Integer> counts) { this.counts = counts; }
        Halves part() { return new GetThenPut(counts); }
        void leaf() {
            for (int i = lo; i < hi; i++) counts.put(data[i], counts.getOrDefault(data[i], 0) + 1); // conflict counts
        }
    }

    static class ListInConcurrentMap extends Halves {
        final ConcurrentMap<Integer, List<Integer>> groups;
        ListInConcurrentMap(ConcurrentMap<Integer, List<Integer>> groups) { this.groups = groups; }
        Halves part() { return new ListInConcurrentMap(groups); }
        void leaf() {
            for (int i = lo; i < hi; i++) groups.computeIfAbsent(data[i], key -> new ArrayList<>()).add(i); // conflict groups
        }
    }

    static class AtomicMaximum extends Halves {
        static final AtomicInteger BEST = new AtomicInteger();
        Halves part() { return new AtomicMaximum(); }
        void leaf() {
            if (data[lo] > BEST.get()) // conflict BEST
                BEST.set(data[lo]); // conflict BEST
        }
    }

    static class OwnMonitor extends Halves {
        static int count;
        Halves part() { return new OwnMonitor(); }
        void leaf() {
            synchronized (this) {
                count++; // conflict count
            }
        }
    }

    static class OwnLock extends Halves {
        static int count;
        final Lock lock = new ReentrantLock();
        Halves part() { return new OwnLock(); }
        void leaf() {
            lock.lock();
            count++; // conflict count
            lock.unlock();
        }
    }

    static class ReadOutsideLock extends Halves {
        static int best;
        Halves part() { return new ReadOutsideLock(); }
        void leaf() {
            if (best > data[lo]) return; // conflict best
            synchronized (ReadOutsideLock.class) {
                best = data[lo]; // conflict best
            }
        }
    }

    static class WriteUnderReadLock extends Halves {
        static int count;
        static final ReadWriteLock LOCK = new ReentrantReadWriteLock();
        Halves part() { return new WriteUnderReadLock(); }
        void leaf() {
            LOCK.readLock().lock();
            count++; // conflict count
            LOCK.readLock().unlock();
        }
    }

    static class SharedObject extends Halves {
        static class Tally {
            long total;
            void add(long amount) { total += amount; } // conflict tally.total
        }
        final Tally tally;
        SharedObject(Tally tally) { this.tally = tally; }
        Halves part() { return new SharedObject(tally); }
        void leaf() {
            tally.add(hi - lo);
        }
    }

    static class OneSlot extends Halves {
        final long[] total;
        OneSlot(long[] total) { this.total = total; }
        Halves part() { return new OneSlot(total); }
        void leaf() {
            for (int i = lo; i < hi; i++) total[0] += data[i]; // conflict total
        }
    }

    static class Histogram extends Halves {
        final int[] bins;
        Histogram(int[] bins) { this.bins = bins; }
        Halves part() { return new Histogram(bins); }
        void leaf() {
            for (int i = lo; i < hi; i++) bins[data[i] - 1]++; // conflict bins
        }
    }

    static class Remainder extends Halves {
        final int[] bins;
        Remainder(int[] bins) { this.bins = bins; }
        Halves part() { return new Remainder(bins); }
        void leaf() {
            for (int i = lo; i < hi; i++) bins[i % 8] += i; // conflict bins
        }
    }

    static class PackedBits extends Halves {
        final long[] words;
        PackedBits(long[] words) { this.words = words; }
        Halves part() { return new PackedBits(words); }
        void leaf() {
            for (int i = lo; i < hi; i++) words[i / 64] |= 1L << i; // conflict words
        }
    }

    static class OffByOne extends Halves {
        final int[] out;
        OffByOne(int[] out) { this.out = out; }
        Halves part() { return new OffByOne(out); }
        void leaf() {
            for (int i = lo; i <= hi; i++) out[i]++; // conflict out
        }
    }

    static class Neighbour extends Halves {
        final int[] out;
        Neighbour(int[] out) { this.out = out; }
        Halves part() { return new Neighbour(out); }
        void leaf() {
            for (int i = lo; i < hi; i++) out[i] += out[i - 1]; // conflict out
        }
    }

    static class SharedScratch extends Halves {
        final int[] scratch;
        SharedScratch(int[] scratch) { this.scratch = scratch; }
        Halves part() { return new SharedScratch(scratch); }
        void leaf() {
            int next = 0;
            for (int i = lo; i < hi; i++) scratch[next++] = data[i]; // conflict scratch
        }
    }

    static class ReadBeforeJoin extends RecursiveAction {
        final int n;
        long result;
        ReadBeforeJoin(int n) { this.n = n; }
        protected void compute() {
            if (n == 0) return;
            ReadBeforeJoin part = new ReadBeforeJoin(n - 1);
            part.fork();
            long early = Math.abs(part.result); // conflict result
            part.join();
            result = early + n; // conflict result
        }
    }

    static class IntoParent extends RecursiveAction {
        final IntoParent parent;
        int size;
        IntoParent(IntoParent parent) { this.parent = parent; }
        protected void compute() {
            if (Math.random() < 0.4) invokeAll(new IntoParent(this), new IntoParent(this));
            parent.size++; // conflict parent.size
        }
    }

    static class Memo extends RecursiveTask<Long> {
        static final long[] KNOWN = new long[90];
        final int n;
        Memo(int n) { this.n = n; }
        protected Long compute() {
            if (n < 2) return (long) n;
            if (KNOWN[n] != 0) return KNOWN[n]; // conflict KNOWN
            ForkJoinTask<Long> first = new Memo(n - 1).fork();
            return KNOWN[n] = new Memo(n - 2).compute() + first.join(); // conflict KNOWN
        }
    }

    static class Crawl extends RecursiveAction {
        final int node;
        final int[][] links;
        final Set<Integer> visited;
        Crawl(int node, int[][] links, Set<Integer> visited) { this.node = node; this.links = links; this.visited = visited; }
        protected void compute() {
            if (visited.contains(node)) return; // conflict visited
            visited.add(node); // conflict visited
            List<Crawl> next = new ArrayList<>();
            for (int link : links[node]) next.add(new Crawl(link, links, visited));
            invokeAll(next);
        }
        static void start(int[][] links) { new Crawl(0, links, Collections.synchronizedSet(new HashSet<>())).invoke(); }
    }

    static class TwoLocks extends RecursiveAction {
        static final Object UP = new Object(), DOWN = new Object();
        static int level;
        final int n;
        TwoLocks(int n) { this.n = n; }
        protected void compute() {
            if (n > 1) invokeAll(new TwoLocks(n - 1), new TwoLocks(n - 2));
            else if (n == 1) synchronized (UP) { level++; } // conflict level
            else synchronized (DOWN) { level--; } // conflict level
        }
    }

    static class CheckOwnNumber extends RecursiveAction {
        static final Set<Integer> SEEN = new ConcurrentSkipListSet<>();
        final int n;
        CheckOwnNumber(int n) { this.n = n; }
        protected void compute() {
            if (!SEEN.contains(n)) SEEN.add(n); // conflict SEEN
            if (n > 1) invokeAll(new CheckOwnNumber(n / 2), new CheckOwnNumber(n / 3));
        }
    }

    static class ThroughGetter extends RecursiveAction {
        static class Context {
            private final List<String> log = new ArrayList<>();
            List<String> log() { return log; }
        }
        final Context context;
        final String path;
        ThroughGetter(Context context, String path) { this.context = context; this.path = path; }
        protected void compute() {
            context.log().add(path); // conflict log
            invokeAll(java.util.stream.Stream.of(path.split("/")).map(part -> new ThroughGetter(context, part)).toList());
        }
    }

    static class OnCompletion extends CountedCompleter<Void> {
        static int finished;
        OnCompletion(OnCompletion parent) { super(parent); }
        public void compute() {
            for (int i = 0; i < 2 && Math.random() < 0.4; i++) {
                addToPendingCount(1);
                new OnCompletion(this).fork();
            }
            tryComplete();
        }
        public void onCompletion(CountedCompleter<?> caller) {
            finished++; // conflict finished
        }
    }

    int visits;

    class OuterField extends RecursiveAction {
        protected void compute() {
            visits++; // conflict visits
            if (Math.random() < 0.4) invokeAll(new OuterField(), new OuterField());
        }
    }

    static int captured(int tasks) {
        int[] hits = {0};
        List<RecursiveAction> all = new ArrayList<>();
        for (int i = 0; i < tasks; i++) {
            all.add(new RecursiveAction() {
                protected void compute() {
                    hits[0]++; // conflict hits
                }
            });
        }
        ForkJoinTask.invokeAll(all);
        return hits[0];
    }

    static void capturedByLocalClass(List<String> names) {
        Map<String, Integer> lengths = new TreeMap<>();
        class Measure extends RecursiveAction {
            final List<String> part;
            Measure(List<String> part) { this.part = part; }
            protected void compute() {
                int half = part.size() / 2;
                if (half == 0) lengths.put(part.get(0), part.get(0).length()); // conflict lengths
                else invokeAll(new Measure(part.subList(0, half)), new Measure(part.subList(half, part.size())));
            }
        }
        new Measure(names).invoke();
    }

    static class Callback extends Halves {
        static void start() {
            List<Integer> all = new ArrayList<>();
            new Callback(i -> all.add(i)).over(0, 1000).invoke(); // conflict all
        }
        final java.util.function.IntConsumer action;
        Callback(java.util.function.IntConsumer action) { this.action = action; }
        Halves part() { return new Callback(action); }
        void leaf() {
            for (int i = lo; i < hi; i++) action.accept(i);
        }
    }
}
