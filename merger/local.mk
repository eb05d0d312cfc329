# merger
