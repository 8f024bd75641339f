/* Simplify and clip lines and rings, and check that rings form valid polygons.
 *
 * Only the four basic operations of IEEE 754 are used, so every processor gives the same result.
 */
#pragma once
#include "native.h"

/* A point in tile units. It is packed, so that it can be read in place from WKB. */
typedef struct __attribute__((packed, may_alias)) {
    double x, y;
} Point;

/* The square from (low, low) to (high, high). */
typedef struct {
    double low, high;
} Box;

/* Round half to even, as long as the value is below 2^51. */
INLINE double rounded(double value) { return value + 0x1.8p52 - 0x1.8p52; }
INLINE int equal(Point a, Point b) { return a.x == b.x && a.y == b.y; }
INLINE double least(double a, double b) { return a < b ? a : b; }
INLINE double most(double a, double b) { return a > b ? a : b; }

INLINE double cross(Point origin, Point a, Point b) {
    return (a.x - origin.x) * (b.y - origin.y) - (a.y - origin.y) * (b.x - origin.x);
}

INLINE double dot(Point origin, Point a, Point b) {
    return (a.x - origin.x) * (b.x - origin.x) + (a.y - origin.y) * (b.y - origin.y);
}

INLINE double squared_distance(Point point, Point a, Point b) {
    double along = dot(a, point, b), length = dot(a, b, b), across = cross(a, b, point);
    if (along <= 0) return dot(a, point, point);
    return along >= length ? dot(b, point, point) : across * across / length;
}

/* Append the points after `first`, up to `last`, that Douglas and Peucker's method keeps. */
static Point *simplify(const Point *first, const Point *last, double tolerance, Point *out) {
    const Point *farthest = NULL;
    double greatest = tolerance * tolerance;
    for (const Point *point = first + 1; point < last; point++) {
        double distance = squared_distance(*point, *first, *last);
        if (distance > greatest) greatest = distance, farthest = point;
    }
    if (!farthest) return *out = *last, out + 1;
    return simplify(farthest, last, tolerance, simplify(first, farthest, tolerance, out));
}

/* The sides of a box are numbered left, top, right, bottom. */
INLINE int is_beyond(Point point, Box box, int side) {
    double value = side & 1 ? point.y : point.x;
    return side & 2 ? value > box.high : value < box.low;
}

/* Return where a segment meets a side. Neighbours get the same point, whichever way they run. */
INLINE Point meeting(Point inside, Point beyond, Box box, int side) {
    double edge = side & 2 ? box.high : box.low;
    double across = beyond.x - inside.x, down = beyond.y - inside.y;
    if (side & 1) return (Point){rounded(inside.x + across * (edge - inside.y) / down), edge};
    return (Point){edge, rounded(inside.y + down * (edge - inside.x) / across)};
}

/* Cut a segment down to the box, and return whether anything is left. */
static int clip_segment(Point *a, Point *b, Box box) {
    for (int side = 0; side < 4; side++) {
        int lost_a = is_beyond(*a, box, side), lost_b = is_beyond(*b, box, side);
        if (lost_a && lost_b) return 0;
        if (lost_a) *a = meeting(*b, *a, box, side);
        if (lost_b) *b = meeting(*a, *b, box, side);
    }
    return 1;
}

/* Cut an unclosed ring at one side, as Sutherland and Hodgman do. It grows by at most half. */
static size_t clip_ring(const Point *ring, size_t count, Box box, int side, Point *out) {
    size_t kept = 0;
    for (size_t i = 0, before = count - 1; i < count; before = i++) {
        int was_lost = is_beyond(ring[before], box, side), is_lost = is_beyond(ring[i], box, side);
        if (was_lost != is_lost)
            out[kept++] = meeting(ring[is_lost ? before : i], ring[is_lost ? i : before], box, side);
        if (!is_lost) out[kept++] = ring[i];
    }
    return kept;
}

/* Remove the points at which an unclosed ring does not turn, which includes repeats and spikes. */
static size_t keep_corners(Point *ring, size_t count) {
    size_t first = 0, end = 0;
    for (size_t i = 0; i < count; i++) {
        while (end >= 2 && cross(ring[end - 2], ring[end - 1], ring[i]) == 0) end--;
        if (!end || !equal(ring[end - 1], ring[i])) ring[end++] = ring[i];
    }
    while (end - first >= 3) {
        if (cross(ring[end - 2], ring[end - 1], ring[first]) == 0) end--;
        else if (cross(ring[end - 1], ring[first], ring[first + 1]) == 0) first++;
        else break;
    }
    for (size_t i = first; i < end; i++) ring[i - first] = ring[i];
    return end - first;
}

/* Return twice the area of a closed ring. It is positive if the ring is clockwise on the screen. */
static double doubled_area(const Point *ring, size_t count) {
    double sum = 0;
    for (size_t i = 1; i + 1 < count; i++) sum += cross(ring[0], ring[i], ring[i + 1]);
    return sum;
}

/* Return whether the segments that start at `a` and `b` have any point in common. */
INLINE int segments_meet(const Point *a, const Point *b) {
    if (most(a[0].x, a[1].x) < least(b[0].x, b[1].x) || most(b[0].x, b[1].x) < least(a[0].x, a[1].x) ||
        most(a[0].y, a[1].y) < least(b[0].y, b[1].y) || most(b[0].y, b[1].y) < least(a[0].y, a[1].y))
        return 0;
    return cross(a[0], a[1], b[0]) * cross(a[0], a[1], b[1]) <= 0 &&
           cross(b[0], b[1], a[0]) * cross(b[0], b[1], a[1]) <= 0;
}

/* Return whether a closed ring, in which every point is a corner, touches itself. */
static int touches_itself(const Point *ring, size_t count) {
    for (size_t i = 0; i + 1 < count; i++)
        for (size_t j = i + 2; j + 1 + !i < count; j++)
            if (segments_meet(ring + i, ring + j)) return 1;
    return 0;
}

static int rings_meet(const Point *a, size_t count_a, const Point *b, size_t count_b) {
    for (size_t i = 0; i + 1 < count_a; i++)
        for (size_t j = 0; j + 1 < count_b; j++)
            if (segments_meet(a + i, b + j)) return 1;
    return 0;
}

/* Return whether a closed ring surrounds a point that is not on it. */
static int surrounds(const Point *ring, size_t count, Point point) {
    int is_inside = 0;
    for (size_t i = 0; i + 1 < count; i++)
        if ((ring[i].y > point.y) != (ring[i + 1].y > point.y))
            is_inside ^= (cross(ring[i], ring[i + 1], point) > 0) == (ring[i + 1].y > ring[i].y);
    return is_inside;
}
