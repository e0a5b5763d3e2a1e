package app;

import static base.Statistics.visit;

class Walk extends Step {
    final int depth;

    Walk(int depth) { this.depth = depth; }

    protected void compute() {
        visit(); // conflict visits
        if (depth > 0) both(new Walk(depth - 1), new Walk(depth - 1));
    }
}
