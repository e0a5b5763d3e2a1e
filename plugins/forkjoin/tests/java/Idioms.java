import java.util.*;
import java.util.concurrent.*;
import java.util.stream.*;

/** The ways to start and join tasks. None of them is a finding. */
class Idioms {
    record Tree(int value, List<Tree> children) {}

    static class InvokeBoth extends RecursiveAction {
        final int n;
        InvokeBoth(int n) { this.n = n; }
        protected void compute() {
            if (n > 1) invokeAll(new InvokeBoth(n - 1), new InvokeBoth(n - 2));
        }
    }

    static class InvokeList extends RecursiveTask<Integer> {
        final Tree tree;
        InvokeList(Tree tree) { this.tree = tree; }
        protected Integer compute() {
            List<InvokeList> parts = new ArrayList<>();
            for (Tree child : tree.children()) parts.add(new InvokeList(child));
            int total = tree.value();
            for (InvokeList part : invokeAll(parts)) total += part.join();
            return total;
        }
    }

    static class ForkBoth extends RecursiveTask<Integer> {
        final int n;
        ForkBoth(int n) { this.n = n; }
        protected Integer compute() {
            if (n < 2) return n;
            ForkBoth a = new ForkBoth(n - 1), b = new ForkBoth(n - 2);
            a.fork();
            b.fork();
            return b.join() + a.join();
        }
    }

    static class ForkInLoop extends RecursiveTask<Integer> {
        final Tree tree;
        ForkInLoop(Tree tree) { this.tree = tree; }
        protected Integer compute() {
            var parts = new ArrayList<ForkInLoop>();
            for (Tree child : tree.children()) {
                ForkInLoop part = new ForkInLoop(child);
                part.fork();
                parts.add(part);
            }
            int total = 0;
            for (int i = parts.size() - 1; i >= 0; i--) total += parts.get(i).join();
            return total;
        }
    }

    static class HandlesInArray extends RecursiveAction {
        final int width;
        HandlesInArray(int width) { this.width = width; }
        protected void compute() {
            HandlesInArray[] parts = new HandlesInArray[width];
            for (int i = 0; i < width; i++) (parts[i] = new HandlesInArray(width - 1)).fork();
            for (int i = 0; i < parts.length; i++) parts[i].join();
        }
    }

    static class ManyHandles extends RecursiveAction {
        protected void compute() {
            InvokeBoth[] parts = new InvokeBoth[100];
            for (int i = 0; i < 100; i++) {
                parts[i] = new InvokeBoth(i);
                parts[i].fork();
            }
            for (int i = 99; i >= 0; i--) parts[i].join();
        }
    }

    static class HandlesOnStack extends RecursiveAction {
        int size;
        HandlesOnStack(int size) { this.size = size; }
        protected void compute() {
            Deque<ForkJoinTask<Void>> parts = new ArrayDeque<>();
            while (size > 8) parts.push(new HandlesOnStack(size /= 2).fork());
            while (!parts.isEmpty()) parts.pop().join();
        }
    }

    static class HandlesInMap extends RecursiveAction {
        final List<String> names;
        HandlesInMap(List<String> names) { this.names = names; }
        protected void compute() {
            Map<String, ForkJoinTask<Integer>> parts = new HashMap<>();
            for (String name : names) parts.put(name, new ForkBoth(name.length()).fork());
            for (Map.Entry<String, ForkJoinTask<Integer>> part : parts.entrySet()) part.getValue().join();
        }
    }

    static class Chained extends RecursiveAction {
        final int size;
        final Chained next;
        Chained(int size, Chained next) { this.size = size; this.next = next; }
        protected void compute() {
            Chained latest = null;
            for (int left = size; left > 1; left /= 2) {
                latest = new Chained(left / 2, latest);
                latest.fork();
            }
            for (; latest != null; latest = latest.next) {
                if (latest.tryUnfork()) latest.compute();
                else latest.join();
            }
        }
    }

    static class ForkNewAndGet extends RecursiveTask<Integer> {
        final int n;
        ForkNewAndGet(int n) { this.n = n; }
        protected Integer compute() {
            if (n < 2) return n;
            Future<Integer> first = new ForkNewAndGet(n - 1).fork();
            try {
                return new ForkNewAndGet(n - 2).invoke() + first.get();
            } catch (InterruptedException | ExecutionException failure) {
                return -1;
            } finally {
                Thread.yield();
            }
        }
    }

    static class Helpers extends RecursiveTask<Integer> {
        final int n;
        Helpers(int n) { this.n = n; }
        protected Integer compute() {
            return n < 2 ? n : gather(start(n - 1), start(n - 2));
        }
        private Helpers start(int size) {
            Helpers part = new Helpers(size);
            part.fork();
            return part;
        }
        private static int gather(Helpers... parts) {
            int total = 0;
            for (Helpers part : parts) total += part.join();
            return total;
        }
    }

    static class Streams extends RecursiveTask<Integer> {
        final Tree tree;
        Streams(Tree tree) { this.tree = tree; }
        protected Integer compute() {
            List<Streams> parts = tree.children().stream().map(Streams::new).collect(Collectors.toList());
            parts.forEach(ForkJoinTask::fork);
            return parts.stream().mapToInt(Streams::join).sum();
        }
    }

    static class CollectedStream extends RecursiveTask<Integer> {
        final int n;
        CollectedStream(int n) { this.n = n; }
        protected Integer compute() {
            return IntStream.range(0, n).mapToObj(i -> new CollectedStream(i).fork()).toList()
                .stream().map(part -> part.join()).reduce(0, Integer::sum);
        }
    }

    static class SameCondition extends RecursiveTask<Integer> {
        final int n;
        SameCondition(int n) { this.n = n; }
        protected Integer compute() {
            if (n < 2) return n;
            SameCondition a = new SameCondition(n - 1);
            if (n > 10) a.fork();
            int b = new SameCondition(n - 2).compute();
            return b + (n <= 10 ? a.compute() : a.join());
        }
    }

    static class Switches extends RecursiveTask<Integer> {
        enum Mode { LEAF, ONE, TWO }
        final Mode mode;
        Switches(Mode mode) { this.mode = mode; }
        protected Integer compute() {
            Switches part = new Switches(Mode.LEAF);
            switch (mode) {
                case LEAF: return 0;
                case TWO: part.fork();
                default: break;
            }
            return switch (mode) {
                case TWO -> new Switches(Mode.ONE).compute() + part.join();
                default -> { yield part.compute(); }
            };
        }
    }

    static class Adapted extends RecursiveAction {
        protected void compute() {
            ForkJoinTask<?> side = adapt(() -> System.out.println("side")).fork();
            System.out.println("main");
            side.join();
        }
    }

    static class Completer extends CountedCompleter<Long> {
        final int size;
        Completer lower, upper;
        long total;
        Completer(Completer parent, int size) { super(parent); this.size = size; }
        public void compute() {
            if (size < 2) {
                total = size;
                tryComplete();
                return;
            }
            lower = new Completer(this, size / 2);
            upper = new Completer(this, size - size / 2);
            setPendingCount(1);
            upper.fork();
            lower.compute();
        }
        public void onCompletion(CountedCompleter<?> caller) {
            if (lower != null) total = lower.total + upper.total;
        }
    }

    static int local(int depth) {
        class Local extends RecursiveTask<Integer> {
            final int level;
            Local(int level) { this.level = level; }
            protected Integer compute() {
                if (level == depth) return 1;
                ForkJoinTask<Integer> other = new Local(level + 1).fork();
                return new Local(level + 1).compute() + other.join();
            }
        }
        return new RecursiveTask<Integer>() {
            protected Integer compute() {
                return new Local(0).invoke();
            }
        }.invoke();
    }
}
