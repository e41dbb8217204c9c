"""The rows that a study trains on."""

from gee_drought.study.building import Builder
from gee_drought.study.training import training_data


def training_set(study, scale):
    builder = Builder(study.config, study.connection, study.out)
    return training_data(builder, builder.model()).sets[scale]
