"""Gzipped sidecars, zips that are not scenes, and the report of unused files."""

import gzip
import io
import zipfile

import pytest
from PIL import Image
from pyproj import CRS

from geo_assets.core.errors import SourceError
from geo_assets.sources.digests import digest_of
from geo_assets.sources.listing import as_listed, list_scenes
from geo_assets.sources.unused import unused_geodata
from tests.support.features import convert, square, write_geojson
from tests.support.pictures import colours, layer_of, refusal, render
from tests.support.scenes import (
    BLUE,
    RED,
    flat,
    placed,
    tile_at,
    write_scene,
    write_vrt,
    write_world_file,
)

TOP = {"zoom": [10, 10]}


def picture(image_format, colour=BLUE):
    """Return an image file without georeferencing."""
    Image.fromarray(flat(colour)).save(file := io.BytesIO(), image_format)
    return file.getvalue()


def write_zip(path, members, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def compress(path):
    (packed := path.with_name(f"{path.name}.gz")).write_bytes(gzip.compress(path.read_bytes()))
    path.unlink()
    return packed


def used_and_unused(folder, **settings):
    layer = layer_of(folder, **settings)
    listing = list_scenes(layer)
    names = [files.name for files in listing]
    return names, unused_geodata(layer, names, as_listed(layer, listing).recipe.kind)


def digest(source):
    (files,) = list_scenes(layer := layer_of(source))
    return digest_of(files, layer.s3)


@pytest.fixture
def geotiff(tmp_path_factory):
    return write_scene(tmp_path_factory.mktemp("plain") / "a.tif", flat(RED)).read_bytes()


@pytest.mark.parametrize("gzipped", ["tif", "tif prj", "tif prj tfw", "prj tfw"])
def test_sidecars_are_used_and_hashed_whichever_files_are_gzipped(tmp_path, gzipped):
    (tmp_path / "a.tif").write_bytes(picture("TIFF", RED))
    (tmp_path / "a.prj").write_text(CRS("EPSG:3857").to_wkt())
    write_world_file(tmp_path / "a.tfw", placed(100))
    for suffix in gzipped.split():
        compress(tmp_path / f"a.{suffix}")
    tile = render(tmp_path, **TOP)[tile_at()]
    assert tile[50, [50, 150]].tolist() == [[0] * 4, [*RED, 255]]
    assert used_and_unused(tmp_path)[1] == []
    digests = {digest(tmp_path)}
    for sidecar in (*tmp_path.glob("a.prj*"), *tmp_path.glob("a.tfw*")):
        sidecar.write_bytes(sidecar.read_bytes() + b"\n")
        digests.add(digest(tmp_path))
    assert len(digests) == 3


@pytest.mark.parametrize("prj", ["a.prj", "a.prj.gz", "a.asc.prj"])
def test_the_prj_of_a_gzipped_grid_wins_over_the_layers_crs(tmp_path, prj):
    write_scene(tmp_path / "a.asc", flat(RED)[..., :1], driver="AAIGrid")
    (tmp_path / "a.asc.aux.xml").unlink(missing_ok=True)
    settings = {"crs": "EPSG:32633", "style": "terrain", **TOP}
    expected = render(tmp_path, **settings)[tile_at()]
    compress(tmp_path / "a.asc")
    (compress(tmp_path / "a.prj") if ".gz" in prj else tmp_path / "a.prj").rename(tmp_path / prj)
    assert (render(tmp_path / "a.asc.gz", **settings)[tile_at()] == expected).all()


@pytest.mark.parametrize("name", ["a.png.aux.xml", "a.png.aux.xml.gz", "a.png.gz.aux.xml"])
def test_gdal_reads_the_aux_xml_of_a_gzipped_picture(tmp_path, name):
    compress(write_scene(tmp_path / "a.png", flat(RED), driver="PNG"))
    sidecar = tmp_path / "a.png.aux.xml"
    (compress(sidecar) if name.endswith(".gz") else sidecar).rename(tmp_path / name)
    assert colours(render(tmp_path, **TOP)[tile_at()]) == {RED}


def test_a_vrts_member_may_have_a_gzipped_sidecar(tmp_path):
    write_vrt(tmp_path / "all.vrt", [write_scene(tmp_path / "a.bil", flat(RED), driver="EHdr")])
    compress(tmp_path / "a.hdr")
    assert colours(render(tmp_path, **TOP)[tile_at()]) == {RED}


def test_a_damaged_gzipped_sidecar_is_named(tmp_path):
    write_scene(tmp_path / "a.tif", flat(RED))
    (tmp_path / "a.prj.gz").write_text("not gzip")
    assert "a.tif has a sidecar, a.prj.gz, that cannot be unpacked" in refusal(tmp_path)


@pytest.mark.parametrize("preview", ["JPEG", "PNG", "TIFF"])
def test_a_zipped_shapefile_with_a_preview_is_a_vector_scene(tmp_path, preview):
    convert(write_geojson(tmp_path / "in.geojson", [(square(0, 0), {})]), tmp_path / "a.shp")
    members = {path.name: path.read_bytes() for path in tmp_path.glob("a.*")}
    assert "a.prj" in members
    name = f"a.{preview.lower()}"
    members |= {name: picture(preview), f"{name}.aux.xml": "<PAMDataset/>"}
    (folder := tmp_path / "in").mkdir()
    for source in (write_zip(folder / "a.zip", members), folder):
        layer = layer_of(source)
        assert as_listed(layer, list_scenes(layer)).recipe.kind == "vector"


@pytest.mark.parametrize(("name", "driver"), [("a.png", "PNG"), ("a.tif", "GTiff")])
def test_a_zipped_raster_with_its_footprint_and_a_report_is_a_raster_scene(tmp_path, name, driver):
    write_scene(tmp_path / name, flat(RED), driver=driver)
    write_geojson(tmp_path / "a.geojson", [(square(0, 0), {})])
    members = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    members |= {"report.pdf": "%PDF", "logo.tif": picture("TIFF")}
    assert colours(render(write_zip(tmp_path / "a.zip", members), **TOP)[tile_at()]) == {RED}


def test_archives_that_are_not_scenes_are_reported_and_do_not_stop_the_build(tmp_path, geotiff):
    (tmp_path / "a.tif").write_bytes(geotiff)
    (tmp_path / "sheet").mkdir()
    (tmp_path / "sheet/b.tif").write_bytes(geotiff)
    (tmp_path / "a.tif.gz").write_bytes(gzip.compress(geotiff))
    others = {
        "delivery.zip": {"a.tif": geotiff, "sheet/b.tif": geotiff},
        "docs.zip": {"report.pdf": "%PDF", "logo.png": picture("PNG")},
        "mosaic.zip": {"all.vrt": "<VRTDataset/>"},
        "scans.zip": {"report.pdf": "%PDF", "page.tif": picture("TIFF")},
        "sheet.zip": {"b.tif": geotiff},
        "single.zip": {"./a.tif": geotiff},
    }
    for name, members in (others | {"c.zip": {"c.tif": geotiff}}).items():
        write_zip(tmp_path / name, members)
    assert used_and_unused(tmp_path) == (["a.tif", "c.zip", "sheet/b.tif"], ["a.tif.gz", *others])
    assert colours(render(tmp_path, **TOP)[tile_at()]) == {RED}


def test_a_zipped_picture_is_refused_with_the_cause_if_the_source_has_nothing_else(tmp_path):
    write_zip(tmp_path / "a.zip", {"a.png": picture("PNG")})
    assert "a.zip has no georeferencing" in refusal(tmp_path)


@pytest.mark.parametrize("folder", ["./", "./in/./", "../", ".\\in\\"])
def test_a_dot_folder_in_a_zip_does_not_hide_a_member(tmp_path, folder):
    write_world_file(world := tmp_path / "world", placed())
    members = {f"{folder}a.png": picture("PNG", RED), f"{folder}a.pgw": world.read_text()}
    hidden = {f"{folder}.b.tif": "", "__MACOSX/._a.tif": "", f"{folder}.cache/c.tif": ""}
    write_zip(tmp_path / "a.zip", members | hidden)
    assert colours(render(tmp_path, crs="EPSG:3857", **TOP)[tile_at()]) == {RED}


@pytest.mark.parametrize("compression", [zipfile.ZIP_LZMA, zipfile.ZIP_BZIP2, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("part", ["data", "version", "offset"])
def test_a_damaged_zip_is_refused_by_name(tmp_path, geotiff, compression, part):
    (tmp_path / "b.tif").write_bytes(geotiff)
    archive = write_zip(tmp_path / "a.zip", {"a.tif": geotiff}, compression)
    content = bytearray(archive.read_bytes())
    start = {"data": 44, "version": content.rindex(b"PK\1\2") + 6, "offset": len(content) - 6}[part]
    content[start : start + 2] = b"\xff\xff"
    archive.write_bytes(content)
    assert "a.zip cannot be unpacked" in refusal(tmp_path)


def test_geodata_with_a_rare_suffix_is_used_or_reported(tmp_path, geotiff):
    scenes = ["a.btf", "b.jpf", "c.tif"]
    unused = (
        "d.geojson.gz e.tif.bz2 f.tif.xz g.grb2 h.cdf i.nitf j.GPKG.zst k.csv.gz l.tar.zst m n.tab"
    )
    ignored = "m.hdr n.map notes.txt.gz c.json.gz c.xml report.pdf"
    for name in (*scenes, *unused.split(), *ignored.split()):
        (tmp_path / name).write_bytes(geotiff)
    assert used_and_unused(tmp_path) == (scenes, unused.split())


def test_a_vector_layer_reports_compressed_files(tmp_path):
    for name in ("a.geojson", "b.geojson.gz", "c.json.gz", "d.tif.gz"):
        (tmp_path / name).touch()
    assert used_and_unused(tmp_path, format="mvt")[1] == ["b.geojson.gz", "c.json.gz", "d.tif.gz"]


@pytest.mark.parametrize("name", ["a.geojson.gz", "a.tif.xz"])
def test_a_source_of_only_compressed_files_is_refused_with_the_cause(tmp_path, name):
    (tmp_path / name).touch()
    for source in (tmp_path, tmp_path / name):
        with pytest.raises(SourceError, match=rf"(?s){name} is a .* compressed .*Unpack it"):
            list_scenes(layer_of(source))
