"""Maps that have only their classes, for the sums of area."""

import numpy as np

from gee_drought.maps import areas
from gee_drought.maps.backends import ByMonth, InMemory
from gee_drought.maps.zonal import ZoneSums


class ClassImages(ByMonth):
    bands = ("drought_class",)

    def __init__(self, connection, grid, images):
        self.connection, self.grid, self.images, self.months = connection, grid, images, list(images)

    def image(self, month):
        return self.images[month].rename("drought_class")


def summed_on_server(connection, grid, images, zones):
    return areas.summed(ZoneSums(grid, zones, connection), ClassImages(connection, grid, images), None, list(images))


def summed_here(grid, arrays, zones):
    classes = InMemory(grid, list(arrays), np.array(list(arrays.values()))[:, np.newaxis], ["drought_class"])
    return areas.summed(ZoneSums(grid, zones), classes, None, list(arrays))
