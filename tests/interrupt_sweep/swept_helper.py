import swept_package

NAME = swept_package.__name__
