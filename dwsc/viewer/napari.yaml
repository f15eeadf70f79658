name: dwsc
display_name: dwsc
categories: [Annotation, Segmentation, IO]
contributions:
  commands:
    - id: dwsc.read
      title: Open a scan or its labels
      python_name: dwsc.viewer.files:get_reader
    - id: dwsc.write_labels
      title: Save labels
      python_name: dwsc.viewer.files:write_labels
    - id: dwsc.paint
      title: Paint and segment
      python_name: dwsc.viewer.start:Start
  readers:
    - command: dwsc.read
      accepts_directories: true
      filename_patterns: [
        "*.nii.gz", "*.nii", "*.nrrd", "*.nhdr", "*.mha", "*.mhd", "*.tif", "*.tiff", "*.btf",
        "*.png", "*.jpg", "*.jpeg", "*.bmp", "*.mrc", "*.mrc.gz", "*.rec", "*.map", "*.map.gz",
        "*.h5", "*.hdf5", "*.hdf", "*.nxs", "*.npy", "*.dcm", "*.zarr",
      ]
  writers:
    - command: dwsc.write_labels
      layer_types: [labels]
      filename_extensions: [.nii.gz, .nii, .seg.nrrd, .nrrd, .mha, .ome.tif, .tif, .zarr]
  widgets:
    - command: dwsc.paint
      display_name: Paint and segment
