/* Turn geometries in little-endian WKB into the drawing commands of a Mapbox Vector Tile. */
#include "paths.h"
#include "protobuf.h"

enum { POINT = 1, LINE = 2, POLYGON = 3 };
enum { MOVE_TO = 1, LINE_TO = 2, CLOSE_PATH = 7 };
enum {
    MOST_VERTICES = 1024, /* This is `MOST_VERTICES` in vector/mvt.py. */
    MOST_CORNERS = 256,   /* Checking a polygon takes a time that grows with the square of this. */
    ROOM = 3 * MOST_VERTICES,
};

typedef struct {
    double left, top, unit, units, buffer;
} Frame;

/* Reads the points, lines or rings of one geometry in turn. */
typedef struct {
    const uint8_t *at, *end;
    uint32_t type, parts_left, paths_left, count;
    int is_multiple, is_shell;
    const Point *points;
} Reader;

typedef struct {
    Writer out;
    Point at;
} Pen;

typedef struct {
    Point *points;
    size_t count, shell; /* `shell` is the position of its polygon's outer ring. */
} Ring;

static uint32_t read_number(Reader *in, int skipped) {
    uint32_t number = 0;
    if (in->end - in->at < skipped + 4) return in->at = in->end, 0;
    __builtin_memcpy(&number, in->at + skipped, 4);
    in->at += skipped + 4;
    return number;
}

static Reader start_reading(const uint8_t *wkb, const uint8_t *end) {
    Reader in = {.at = wkb, .end = end};
    uint32_t type = read_number(&in, 1);
    if (type < 1 || type > 6) return in;
    in.is_multiple = type > 3;
    in.type = in.is_multiple ? type - 3 : type;
    in.parts_left = in.is_multiple ? read_number(&in, 0) : 1;
    return in;
}

static int next_path(Reader *in) {
    for (in->is_shell = !in->paths_left; !in->paths_left; in->parts_left--) {
        if (!in->parts_left || in->at == in->end) return 0;
        if (in->is_multiple) read_number(in, 1);
        in->paths_left = in->type == POLYGON ? read_number(in, 0) : 1;
    }
    in->paths_left--;
    in->count = in->type == POINT ? 1 : read_number(in, 0);
    if (in->at == in->end || in->count > (in->end - in->at) / sizeof(Point)) return 0;
    in->points = (const Point *)in->at;
    in->at += in->count * sizeof(Point);
    return 1;
}

static void put_point(Pen *pen, Point point) {
    put_varint(&pen->out, zigzag((int64_t)(point.x - pen->at.x)));
    put_varint(&pen->out, zigzag((int64_t)(point.y - pen->at.y)));
    pen->at = point;
}

/* Write a line or a closed ring, unless it has too few points. */
static void put_path(Pen *pen, const Point *points, size_t count, int is_ring, int backwards) {
    if (count < (is_ring ? 4 : 2)) return;
    put_byte(&pen->out, MOVE_TO | 1 << 3);
    for (size_t i = 0; i < count - is_ring; i++) {
        if (i == 1) put_varint(&pen->out, LINE_TO | (count - is_ring - 1) << 3);
        put_point(pen, points[backwards ? count - 1 - i : i]);
    }
    if (is_ring) put_byte(&pen->out, CLOSE_PATH | 1 << 3);
}

/* Convert the current path to whole tile units, and return how many points it has then. */
static size_t load_path(const Reader *in, const Frame *frame, double tolerance, Point *out) {
    size_t count = in->count;
    for (size_t i = 0; i < count; i++)
        out[i] = (Point){(in->points[i].x - frame->left) / frame->unit,
                         (frame->top - in->points[i].y) / frame->unit};
    if (tolerance && count > 2) count = simplify(out, out + count - 1, tolerance, out + 1) - out;
    for (size_t i = 0; i < count; i++) out[i] = (Point){rounded(out[i].x), rounded(out[i].y)};
    return count;
}

/* Write the runs of a line that lie in the box, without the points at which it does not turn. */
static void put_clipped_line(Pen *pen, const Point *line, size_t count, Box box) {
    Point run[MOST_VERTICES];
    size_t length = 0;
    for (size_t i = 0; i + 1 < count; i++) {
        Point a = line[i], b = line[i + 1];
        if (!clip_segment(&a, &b, box) || equal(a, b)) continue;
        if (!length || !equal(run[length - 1], a)) {
            put_path(pen, run, length, 0, 0);
            run[0] = a, length = 1;
        }
        if (length > 1 && cross(a, run[length - 2], b) == 0 && dot(a, run[length - 2], b) < 0)
            length--;
        run[length++] = b;
    }
    put_path(pen, run, length, 0, 0);
}

/* Return whether no rings touch, each hole is in its shell, and no polygon covers another. */
static int are_valid(const Ring *rings, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const Ring *ring = rings + i;
        if (touches_itself(ring->points, ring->count)) return 0;
        int is_covered = 0, is_hole = ring->shell != i;
        for (size_t j = 0; j < count; j++) {
            if (j == i) continue;
            if (j < i && rings_meet(ring->points, ring->count, rings[j].points, rings[j].count))
                return 0;
            int is_inside = surrounds(rings[j].points, rings[j].count, ring->points[0]);
            if (rings[j].shell == ring->shell && is_inside != (j == ring->shell)) return 0;
            is_covered ^= is_inside;
        }
        if (is_covered != is_hole) return 0;
    }
    return 1;
}

/* Write the polygons that lie in the box, or nothing unless they are certainly valid. */
static void put_clipped_polygons(Pen *pen, Reader *in, const Frame *frame, double tolerance, Box box) {
    Point one[ROOM], other[ROOM], corners[MOST_CORNERS];
    Ring rings[MOST_CORNERS / 4];
    size_t ring_count = 0, used = 0, shell = 0;
    while (next_path(in)) {
        if (in->count < 4 || in->count > MOST_VERTICES) return;
        size_t count = load_path(in, frame, tolerance, one) - 1;
        for (int side = 0; side < 4; side++) {
            if (count > ROOM / 2) return;
            count = clip_ring(side & 1 ? other : one, count, box, side, side & 1 ? one : other);
        }
        count = keep_corners(one, count);
        if (in->is_shell) shell = ring_count;
        if (count < 3 || (!in->is_shell && shell == ring_count)) continue;
        if (used + count >= MOST_CORNERS) return;
        rings[ring_count++] = (Ring){corners + used, count + 1, shell};
        for (size_t i = 0; i <= count; i++) corners[used++] = one[i % count];
    }
    if (!are_valid(rings, ring_count)) return;
    for (size_t i = 0; i < ring_count; i++) {
        int is_clockwise = doubled_area(rings[i].points, rings[i].count) > 0;
        put_path(pen, rings[i].points, rings[i].count, 1, is_clockwise != (rings[i].shell == i));
    }
}

static void put_clipped(Pen *pen, Reader *in, const Frame *frame, double tolerance) {
    Box box = {-frame->buffer, frame->units + frame->buffer};
    Point path[MOST_VERTICES];
    if (in->type == POLYGON) put_clipped_polygons(pen, in, frame, tolerance, box);
    if (in->type == LINE)
        while (next_path(in) && in->count <= MOST_VERTICES)
            put_clipped_line(pen, path, load_path(in, frame, tolerance, path), box);
    if (in->type == POINT && !in->is_multiple && next_path(in)) {
        load_path(in, frame, 0, path);
        path[1] = path[0];
        if (!clip_segment(path, path + 1, box)) return;
        put_byte(&pen->out, MOVE_TO | 1 << 3);
        put_point(pen, path[0]);
    }
}

static void put_unchanged(Pen *pen, Reader *in) {
    if (in->type == POINT && in->parts_left)
        put_varint(&pen->out, MOVE_TO | (uint64_t)in->parts_left << 3);
    while (next_path(in))
        if (in->type == POINT) put_point(pen, in->points[0]);
        else put_path(pen, in->points, in->count, in->type == POLYGON, 0);
}

/* Encode `count` geometries. Each has a start and an end in `spans`, which are offsets in `wkb`.
 *
 * With a frame, they are projected, simplified by their tolerances, and clipped. A geometry for
 * which that gives nothing, or a polygon that may be invalid, gets no commands. Without a frame,
 * they are already in tile units. `shapes` gets each one's start and end in `out`, and its type.
 * Return the number of bytes written.
 */
EXPORT size_t mvt_geometries(const uint8_t *wkb, const int64_t *spans, size_t count,
                             const Frame *frame, const double *tolerances, int64_t *shapes,
                             uint8_t *out, size_t room) {
    Pen pen = {.out = {out, out + room}};
    for (size_t i = 0; i < count; i++) {
        Reader in = start_reading(wkb + spans[2 * i], wkb + spans[2 * i + 1]);
        pen.at = (Point){0, 0};
        shapes[3 * i] = pen.out.at - out;
        if (frame) put_clipped(&pen, &in, frame, tolerances[i]);
        else put_unchanged(&pen, &in);
        shapes[3 * i + 1] = pen.out.at - out;
        shapes[3 * i + 2] = in.type;
    }
    return pen.out.at == pen.out.end ? NO_ROOM : (size_t)(pen.out.at - out);
}
