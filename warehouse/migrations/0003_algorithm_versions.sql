-- What a result rests on now ends with the version of the algorithm that made it.
UPDATE validations SET inputs = inputs || '/1';
UPDATE results SET inputs = inputs || '/1';
UPDATE reported SET validation = validation || '/1' WHERE validation || '/1' IN (SELECT inputs FROM validations);
UPDATE reported SET scores = scores || '/1' WHERE scores || '/1' IN (SELECT inputs FROM results);
