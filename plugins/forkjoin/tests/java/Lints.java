import java.util.*;
import java.util.concurrent.*;

/** Each lint is named in a comment on its line. */
class Lints {
    static class Leaf extends RecursiveTask<Integer> {
        protected Integer compute() { return 1; }
    }

    static class Forgotten extends RecursiveTask<Integer> {
        protected Integer compute() {
            Leaf a = new Leaf(), b = new Leaf();
            a.fork(); // never-joined
            b.fork();
            return new Leaf().compute() + b.join();
        }
    }

    static class EarlyReturn extends RecursiveTask<Integer> {
        protected Integer compute() {
            Leaf a = new Leaf();
            a.fork(); // never-joined
            int b = new Leaf().compute();
            if (b > 0) return b;
            return a.join();
        }
    }

    static class OtherCondition extends RecursiveAction {
        int n;
        protected void compute() {
            Leaf a = new Leaf();
            if (n > 5) a.fork(); // never-joined
            new Leaf().compute();
            if (n > 10) a.join();
        }
    }

    static class KeptButNotJoined extends RecursiveAction {
        List<String> names;
        protected void compute() {
            List<Leaf> parts = new ArrayList<>();
            for (String name : names) {
                Leaf part = new Leaf();
                parts.add(part);
                part.fork(); // never-joined
            }
        }
    }

    static class ComputedInsteadOfJoined extends RecursiveTask<Integer> {
        protected Integer compute() {
            Leaf a = new Leaf();
            a.fork(); // never-joined
            return new Leaf().compute() + a.compute();
        }
    }

    static class HandedOn extends RecursiveAction {
        static final Queue<ForkJoinTask<?>> STARTED = new ConcurrentLinkedQueue<>();
        protected void compute() {
            STARTED.add(new Leaf().fork());
        }
    }

    static class Cancelled extends RecursiveTask<Integer> {
        protected Integer compute() {
            Leaf a = new Leaf();
            a.fork();
            if (new Leaf().compute() > 0) {
                a.cancel(true);
                return 1;
            }
            return a.join();
        }
    }

    static class JoinFirst extends RecursiveTask<Integer> {
        protected Integer compute() {
            Leaf a = new Leaf();
            a.fork();
            Leaf b = new Leaf();
            return a.join() + b.compute(); // join-right-after-fork
        }
    }

    static class OneAtATime extends RecursiveTask<Integer> {
        int n;
        protected Integer compute() {
            int total = 0;
            for (int i = 0; i < n; i++) total += new Leaf().fork().join(); // join-right-after-fork
            return total;
        }
    }

    static class WorkBetween extends RecursiveTask<Integer> {
        int[] values;
        protected Integer compute() {
            Leaf a = new Leaf();
            a.fork();
            return total() + a.join();
        }
        int total() { return Arrays.stream(values).sum(); }
    }

    static class Lazy extends RecursiveTask<Integer> {
        List<String> names;
        protected Integer compute() {
            return names.stream()
                .map(name -> new Leaf())
                .map(ForkJoinTask::fork) // serial-stream
                .mapToInt(ForkJoinTask::join)
                .sum();
        }
    }

    static class LazyPeek extends RecursiveAction {
        protected void compute() {
            List.of(new Leaf(), new Leaf()).stream().peek(part -> part.fork()).forEach(Leaf::join); // serial-stream
        }
    }

    static class LeafNeverCompletes extends CountedCompleter<Void> {
        final int n;
        LeafNeverCompletes(CountedCompleter<?> parent, int n) { super(parent); this.n = n; }
        public void compute() {
            if (n < 2) return; // missing-complete
            addToPendingCount(1);
            new LeafNeverCompletes(this, n / 2).fork();
            tryComplete();
        }
    }

    static class CountTooHigh extends CountedCompleter<Void> {
        final int n;
        CountTooHigh(CountedCompleter<?> parent, int n) { super(parent); this.n = n; }
        public void compute() { // missing-complete
            if (n < 2) {
                tryComplete();
            } else {
                setPendingCount(2);
                new CountTooHigh(this, n / 2).fork();
                new CountTooHigh(this, n / 2).fork();
            }
        }
    }

    static class NullNode extends CountedCompleter<Void> {
        record Node(Node next) {}
        final Node node;
        NullNode(CountedCompleter<?> parent, Node node) { super(parent); this.node = node; }
        public void compute() { // missing-complete
            if (node != null) {
                addToPendingCount(1);
                new NullNode(this, node.next()).fork();
                tryComplete();
            }
        }
    }

    static class CountsChildren extends CountedCompleter<Void> {
        final List<List<?>> children;
        CountsChildren(CountedCompleter<?> parent, List<List<?>> children) { super(parent); this.children = children; }
        public void compute() {
            setPendingCount(children.size());
            for (List<?> child : children) new CountsChildren(this, List.of(child)).fork();
            finish();
        }
        private void finish() { propagateCompletion(); }
    }
}
